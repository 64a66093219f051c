"""Plain columns, which survive a pipe and a diff."""

TEXT_COLUMNS = 3  # The first ones, which go to the left.


def print_rows(title: str, heads: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    print(f"\n{title}")
    for row in (heads, *rows):
        padded = (cell.ljust(widths[k]) if k < TEXT_COLUMNS else cell.rjust(widths[k]) for k, cell in enumerate(row))
        print("  ".join(padded).rstrip())


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.{int(share < 0.1)}%}"
