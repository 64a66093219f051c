"""report.html: one file with no script, which loads nothing."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from heatscale.plural import counted
from heatscale.report import looks, tables, words
from heatscale.report.chart import FORMATS
from heatscale.report.figures import Drawn
from heatscale.report.measures import Scaling
from heatscale.report.verdict import Verdict
from heatscale.results import Results


@dataclass(frozen=True)
class Section:
    """All that the report says of one study."""

    anchor: str
    scaling: Scaling
    verdicts: list[Verdict]
    figures: list[Drawn]
    tables: list[tables.Table]


def _embedded(figure: Drawn) -> str:
    return "data:image/svg+xml;base64," + b64encode(figure.stem.with_suffix(".svg").read_bytes()).decode()


def write_page(path: Path, results: Results, sections: list[Section], cautions: list[str]) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    page = environment.get_template("page.html").render(
        results=results,
        sections=sections,
        cautions=cautions,
        formats=FORMATS,
        words=words,
        counted=counted,
        tables=tables,
        colour=looks.colour,
        embedded=_embedded,
    )
    path.write_text(page, encoding="utf-8")
