"""Entry point of `python -m heatscale`."""

import sys

from heatscale.cli import main

sys.exit(main())
