"""mgcg on materials that defeat a multigrid which knows only the mesh."""

from pathlib import Path

import pytest

from materials import KINDS, materials_deck
from matrix import solve_all
