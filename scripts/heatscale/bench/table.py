"""Plain columns, which survive a pipe and a diff."""


def print_rows(title: str, heads: list[str], rows: list[list[str]], text_columns: int) -> None:
    """The first columns are text, and go to the left."""
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    print(f"\n{title}")
    for row in (heads, *rows):
        padded = (cell.ljust(widths[k]) if k < text_columns else cell.rjust(widths[k]) for k, cell in enumerate(row))
        print("  ".join(padded).rstrip())


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.{int(share < 0.1)}%}"
