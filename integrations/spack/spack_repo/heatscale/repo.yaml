repo:
  namespace: heatscale
  api: v2.0
