"""Plain columns, which survive a pipe and a diff."""


def columns(heads: list[str], rows: list[list[str]], text: int = 3) -> list[str]:
    """The lines of a table whose first `text` columns go to the left."""
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]

    def line(row: list[str]) -> str:
        padded = (cell.ljust(widths[k]) if k < text else cell.rjust(widths[k]) for k, cell in enumerate(row))
        return "  ".join(padded).rstrip()

    return [line(row) for row in (heads, *rows)]
