"""Prints text and tables. Names come from users, so nothing is read as markup."""

import textwrap

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from heatscale.report import tables, words
from heatscale.report.advice import Advice


class Terminal:
    def __init__(self) -> None:
        self.console = Console()
        if not self.console.is_terminal:
            self.console.width = max(self.console.width, 120)

    def line(self, text: str = "", style: str = "") -> None:
        self.console.print(Text(words.printable(text), style), soft_wrap=True)

    def heading(self, text: str) -> None:
        self.line()
        self.line(text, "bold")

    def table(self, table: tables.Table) -> None:
        if not table.rows:
            return
        self.line()
        self.line(table.title)
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        columns = table.columns
        for name in columns:
            text = name in tables.TEXT_COLUMNS
            grid.add_column(Text(words.printable(name)), justify="left" if text else "right", overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(words.printable(row[name])) for name in columns))
        self.console.print(grid)

    def advice(self, advice: Advice) -> None:
        width = max(40, min(120, self.console.width))
        for topic in advice.topics:
            self.line(f"{advice.heading(topic)}:")
            for finding in topic.findings:
                for line in textwrap.wrap(str(finding), width, initial_indent="  - ", subsequent_indent="    "):
                    self.line(line)
