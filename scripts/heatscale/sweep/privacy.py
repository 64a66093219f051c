"""Result folders get published, and where things lie on the user's disks is nobody's business."""

import re

# Two or more folders of an absolute path, or one after ~. The slash of a URL, a fraction or a unit starts none.
FOLDERS = re.compile(r"""(?<![\w/.:)}\]-])(?:~|/[^/\s"'\\]+)(?:/[^/\n"'\\=:,;]+)*/(?=[^/\s])""")


def without_paths(text: str) -> str:
    """The text with each absolute path cut down to its last name."""
    return FOLDERS.sub("", text)
