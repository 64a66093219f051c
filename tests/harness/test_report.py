"""The files that `heatscale report` writes, and the page in a real browser."""

import contextlib
import csv
import html
import io
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from PIL import Image
from synthetic import CUDA, HYBRID, MPI, OMP, SIZE, WEAK, Sweep

from heatscale.cli import main
from heatscale.report import styles, write_report
from heatscale.report.drawing import FIGURES
from heatscale.report.measures import Folder
from heatscale.report.scaling import scalings
from heatscale.results import Series, Study

SCRIPT = "<script>document.title = 'run'</script>"
FORMULA = '=SUM(1, 2) "it\'s" $(date) $\\frac$ [/red]'
REASON = "<img src=x> \x1b[2J wrong answer"

# Frames the report, and writes down what the browser made of it.
INSPECTOR = """<iframe src="report.html" width="1100" onload="
  const page = this.contentDocument;
  document.body.textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    scripts: page.scripts.length,
    images: [...page.images].map(image => [image.src.slice(0, 5), image.naturalWidth > 0]),
    links: [...page.links].map(link => link.getAttribute('href')),
    overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  })"></iframe>"""


def report(sweep, folder):
    """Returns what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert write_report(sweep.write(folder)) == folder / "report.html"
    return printed.getvalue()


def summary(folder, name="summary.csv"):
    with (folder / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def figure_texts(folder):
    return {path.stem: list(ElementTree.parse(path).getroot().itertext()) for path in folder.glob("figures/*.svg")}


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """Every kind of figure, from 1 to 256 workers, with names that invite trouble."""
    sweep, study = Sweep(name=SCRIPT, machine=SCRIPT, noise=0, setup=0.25), Study(f"../{SCRIPT}", "strong", "a deck.in")
    sweep.recorded = {"history": [[0, 2.0], [50, 1e-4], [100, 0.0]], "energy": {"joules": 9, "source": "rapl"}}
    for workers in (1, 4, 16, 256):
        sweep.recorded["method"] = {"cg_form": "keep" if workers > 16 else "recompute"}
        sweep.probe(sweep.add(MPI, workers, study, compute=9 / workers, halo_wait=0.5, exchange=0.5), 1e10)
        sweep.add(OMP, workers, study, compute=9 / workers, thread_sync=2, exchange=0.25)
        sweep.add(Series(FORMULA, "mpi", outside=True), workers, study, compute=30 / workers**1.2 + (workers > 16) * 4)
    sweep.recorded["method"] = {"cg_form": "recompute"}
    sweep.add(Series("hybrid, 4 threads/rank", "hybrid", "cg"), 16, study, threads=4, compute=3, exchange=1)
    sweep.reject(sweep.plan(MPI, 512, study), REASON)
    sweep.plan(OMP, 512, study)
    folder = tmp_path_factory.mktemp("a folder")
    return folder, report(sweep, folder)


def test_each_figure_comes_in_three_formats(full):
    folder, _ = full
    stems = figure_texts(folder)
    kinds = {stem.rpartition("-")[2] for stem in stems}
    assert kinds == set(FIGURES) - {"relative"}  # The map of splits stands in for it.
    for stem in stems:
        pdf = (folder / "figures" / f"{stem}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
        with Image.open(folder / "figures" / f"{stem}.png") as image:
            assert image.width == 1400


def test_figures_hold_what_they_claim(full):
    texts = {stem.rpartition("-")[2]: lines for stem, lines in figure_texts(full[0]).items()}
    assert {"ideal", "256", "open marker: fits in cache", "Set-up time (ms)"} <= set(texts["scaling"])
    assert f"{FORMULA} (unchecked)" in " ".join(text.strip() for text in texts["scaling"] if text.strip())
    assert any("cg's form recompute → keep on 256 workers" in line for line in texts["scaling"])
    assert any("Base of speed-up: mpi on 1 worker (10.0 s)" in line for line in texts["scaling"])
    assert "512" not in texts["scaling"]
    assert "mpi (serial 10%)" in texts["amdahl"]
    assert "probe's ceiling" in texts["memory"]
    assert {"1.56 s", "2.56"} <= set(texts["splits"])
    assert {"10⁻⁴", "cg (1000×1000 cells)"} <= set(texts["convergence"])


def test_the_summary_has_a_row_for_each_good_point_and_no_formula(full):
    rows = {(row["series"], row["workers"]): row for row in summary(full[0])}
    assert len(rows) == 13
    assert (f"'{FORMULA}", "4") in rows
    expected = {"source": "measured", "runs": 7, "time_s": 3.25, "time_s_low": 3.25, "base_time_s": 10}
    expected |= {"speedup": 3.07692, "karp_flatt": 0.1, "exchange_s": 0.5, "exchange_bytes_per_node": 32_000_000}
    expected |= {"setup_s": 0.25, "updates_per_s": "3.07692e+07", "expected_s": 0.48, "cg_form": "recompute"}
    assert {key: rows["mpi", "4"][key] for key in expected} == {key: str(value) for key, value in expected.items()}


def test_every_run_has_a_row(full):
    rows = summary(full[0], "runs.csv")
    assert (len(rows), sum(row["good"] == "True" for row in rows)) == (13 * 8 + 1, 13 * 7)
    assert {row["time_s"] for row in rows if (row["series"], row["workers"], row["good"]) == ("mpi", "4", "True")} == {
        "3.25"
    }
    assert {row["series"] for row in rows if row["driver"] == "outside"} == {f"'{FORMULA}"}


def test_the_findings_are_the_recommendation_as_data(full):
    folder, printed = full
    (study,) = json.loads((folder / "findings.json").read_text())["studies"]
    first = study["findings"][0]
    assert (first["kind"], first["method"], first["series"], first["from"], first["to"]) == (
        "use",
        "cg",
        ["mpi"],
        1,
        256,
    )
    assert first["leads"][0]["places"][1] == {"at": 4, "ratio": 1.38462, "low": 1.38462, "high": 1.38462}
    assert first["text"] in " ".join(printed.split())


def test_extra_p_gets_every_run_of_a_series(full):
    (path,) = full[0].glob("extrap/*-omp.jsonl")
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert lines[0] == {"params": {"p": 1}, "callpath": "solve", "metric": "time", "value": [11.25] * 7}
    assert len(lines) == 4 * len({"solve", "compute", "thread_sync", "exchange"})


def test_the_terminal_gets_table_verdict_and_rejections_as_text(full):
    folder, printed = full
    assert re.search(r"4 +mpi +7 +3.25 s +3.25 to 3.25 s +3.08 +77%", printed)
    assert "On 1 to 256 workers, use mpi." in printed
    assert FORMULA in printed
    assert "wrong answer" in printed and "\x1b" not in printed
    assert "unfinished: 1 of 15 points" in printed
    assert printed.endswith(f"Report: {folder}/report.html\n")


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_stands_alone_in_a_browser(full, tmp_path):
    folder, _ = full
    shutil.copy(folder / "report.html", tmp_path)
    (tmp_path / "inspector.html").write_text(INSPECTOR)
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--dump-dom"]
    command += ["--allow-file-access-from-files", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += [f"--user-data-dir={tmp_path}/profile", (tmp_path / "inspector.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    page = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))

    assert (page["title"], page["scripts"], page["overflow"]) == (f"{SCRIPT}: heatscale report", 0, False)
    assert page["images"] == [["data:", True]] * (len(FIGURES) - 1)
    assert all(link.startswith("#") or (folder / link).is_file() for link in page["links"])
    order = ["Recommendation", "On 1 to 256 workers, use mpi.", "The long-range exchange alone", "<img src=x>"]
    places = [page["text"].index(phrase) for phrase in order]
    assert places == sorted(places)
    assert FORMULA in page["text"]


def test_simulated_times_say_so_everywhere(tmp_path):
    sweep = Sweep(simulated=True)
    for workers in (1, 256):
        sweep.add(MPI, workers, WEAK, compute=1, reduction=workers / 1000)
    assert "Simulated time" in report(sweep, tmp_path)
    assert {row["source"] for row in summary(tmp_path)} == {"simulated"}
    assert '"metric": "simulated time"' in (tmp_path / "extrap/weak-mpi.jsonl").read_text()
    assert "<title>made up (simulated)" in (tmp_path / "report.html").read_text()
    figures = figure_texts(tmp_path)
    assert set(figures) == {"weak-scaling", "weak-phases", "weak-pop"}  # The host's caches would say nothing.
    for texts in figures.values():
        assert any("SIMULATED" in text for text in texts)
        assert sum(text.endswith(", simulated") for text in texts) >= 2


def test_a_figure_on_its_own_names_the_solver_the_gpu_and_a_debug_build(tmp_path):
    sweep = Sweep(debug=True)
    for series in (MPI, CUDA):
        sweep.add(series, 1, compute=1)
    report(sweep, tmp_path)
    texts = figure_texts(tmp_path)["strong-scaling"]
    assert "Strong scaling of problem2.in with cg, 1000×1000 cells; desk; Loom; DEBUG BUILD" in texts
    assert "Workers (cores or GPU ranks)" in texts


def test_a_second_report_is_the_same_and_removes_only_its_own_stale_figures(tmp_path):
    sweep = Sweep(repeats=1)
    for side in (10, 1000):
        sweep.add(Series("_theirs", "omp", outside=True), 2, SIZE, side, compute=side)
    report(sweep, tmp_path / "first")
    (tmp_path / "second/figures").mkdir(parents=True)
    for name in ("size-pop.png", "mine.png"):
        (tmp_path / "second/figures" / name).touch()
    report(sweep, tmp_path / "second")
    first, second = (
        {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*")} for name in ("first", "second")
    )
    assert second == first | {"mine.png": b""}
    assert "_theirs (unchecked)" in figure_texts(tmp_path / "first")["size-scaling"]


def test_a_study_that_loses_all_its_points_loses_its_files(tmp_path):
    sweep, lost = Sweep(repeats=1), Sweep()
    sweep.add(MPI, 1, compute=1)
    report(sweep, tmp_path)
    assert {path.parent.name for path in tmp_path.glob("*/strong-*")} == {"figures", "extrap"}
    (tmp_path / "runs/1-nodes.jsonl").unlink()
    lost.reject(lost.plan(MPI, 1), "it disagrees with the other runs")
    report(lost, tmp_path)
    assert not list(tmp_path.glob("*/strong-*"))


def test_a_sweep_without_a_good_run_still_gives_its_reasons(tmp_path):
    sweep = Sweep()
    sweep.reject(sweep.plan(MPI, 2), "two workers shared a core")
    assert "nothing to plot" in report(sweep, tmp_path)
    assert "two workers shared a core" in (tmp_path / "report.html").read_text()
    assert summary(tmp_path) == []


def test_a_file_that_cannot_be_written_gives_one_message(tmp_path, capsys):
    Sweep().write(tmp_path)
    (tmp_path / "summary.csv").mkdir()
    assert main(["report", str(tmp_path)]) == 2
    assert capsys.readouterr().err == f"heatscale: cannot write {tmp_path}/summary.csv: Is a directory\n"


def styles_of(series):
    sweep = Sweep(repeats=1)
    for one in series:
        sweep.add(one, 4, threads=2 if one.driver == "hybrid" else None, compute=1)
    return styles.assign_styles(scalings([Folder(sweep.results())])[0].lines)


def test_a_model_has_its_colour_whatever_else_ran():
    found = {label: style.colour for label, style in styles_of([CUDA, HYBRID, OMP, MPI]).items()}
    assert found == {"mpi": styles.RANKS, "omp": styles.THREADS, "hybrid": styles.RANKS_AND_THREADS, "cuda": styles.GPU}


def test_sixteen_series_differ_in_colour_and_in_grey():
    found = styles_of([MPI, OMP, *(Series(f"split {n}", "hybrid") for n in range(14))]).values()
    assert len({style.colour for style in found}) == len({style.marker for style in found}) == 16


@pytest.fixture
def machines(tmp_path):
    """Two folders. The second machine is twice as fast."""
    for name, time in (("Alder", 2), ("Birch", 1)):
        sweep = Sweep(
            machine=name, noise=0, recorded={"efficiency": {"parallel": None}, "traffic": {"bandwidth": None}}
        )
        for series, factor in ((MPI, 1), (OMP, 1.5)):
            sweep.add(series, 2, compute=time * factor)
        sweep.write(tmp_path / name)
    return [str(tmp_path / name) for name in ("Alder", "Birch")]


def test_several_folders_share_figures_and_are_judged_apart(machines, tmp_path, capsys):
    assert main(["report", *machines, "-o", str(tmp_path / "both")]) == 0
    texts = figure_texts(tmp_path / "both")["strong-scaling"]
    assert {"Alder: mpi", "Alder: omp", "Birch: mpi", "Birch: omp"} <= set(texts)
    assert any("not interleaved" in text for text in texts)
    studies = json.loads((tmp_path / "both/findings.json").read_text())["studies"]
    assert [(each["folder"], each["findings"][0]["series"]) for each in studies] == [
        ("Alder", ["mpi"]),
        ("Birch", ["mpi"]),
    ]
    assert "Birch: mpi cg Alder: mpi 100 M 2.00×" in " ".join(capsys.readouterr().out.split())
    assert not (tmp_path / "Alder/report.html").exists()


def test_a_report_elsewhere_replaces_nothing_but_a_report(machines, tmp_path, capsys):
    (tmp_path / "summary.csv").write_text("mine")
    for output, phrase in [([], "-o"), (["-o", machines[0]], "is a result folder"), (["-o", str(tmp_path)], "earlier")]:
        assert main(["report", *machines, *output]) == 2
        assert phrase in capsys.readouterr().err
    assert (tmp_path / "summary.csv").read_text() == "mine"
