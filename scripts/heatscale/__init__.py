"""The harness of the heatscale benchmark suite: it launches the drivers, summarises their records and plots them."""

__version__ = "0.4.1"  # The Makefile and pyproject.toml read it here.
