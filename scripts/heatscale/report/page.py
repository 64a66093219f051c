"""report.html: one file with no script, which loads nothing."""

import re
from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from heatscale.plural import counted
from heatscale.report import provenance, tables
from heatscale.report.chart import FORMATS
from heatscale.report.contents import Contents
from heatscale.report.drawing import Drawn


def _embedded(figure: Drawn) -> str:
    return "data:image/svg+xml;base64," + b64encode(figure.stem.with_suffix(".svg").read_bytes()).decode()


def linked_files(page: Path) -> set[Path]:
    """The figures and Extra-P files that were written with this page. The user's own files are not among them."""
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    return {page.parent / name for name in re.findall(r'<a href="((?:figures|extrap)/[a-z0-9-]+\.[a-z]+)">', text)}


def write_page(path: Path, contents: Contents, figures: dict[str, list[Drawn]], extrap: list[Path]) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    measures = [measure for scaling in contents.studies for measure in scaling.measures]
    page = environment.get_template("page.html").render(
        contents=contents,
        figures=figures,
        extrap=extrap,
        name=" and ".join(dict.fromkeys(folder.results.name for folder in contents.folders)),
        simulated=all(folder.results.simulated for folder in contents.folders),
        launches={f: provenance.launches([m for m in measures if m.folder is f]) for f in contents.folders},
        formats=FORMATS,
        counted=counted,
        tables=tables,
        facts=provenance.facts,
        embedded=_embedded,
    )
    path.write_text(page, encoding="utf-8")
