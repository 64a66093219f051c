"""Result folders get published, and where things lie on the user's disks is nobody's business."""

import re

START = r"(?:(?<![\w/.)}\]*-])|(?<=-[IL]))"  # The slash of a URL, a fraction or a unit starts no path.
NAME = r"""[^/\n"'\\=:,;]*[^/\s"'\\=:,;]"""
FOLDERS = re.compile(rf"{START}(?:~|/(?! ){NAME})(?:/{NAME})*/(?=[^/\s])")


def without_paths(text: str) -> str:
    """The text with each absolute path cut down to its last name."""
    return FOLDERS.sub("", text)
