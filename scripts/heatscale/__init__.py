"""The harness of the heatscale benchmark suite: it launches the drivers, summarises their records and plots them."""
