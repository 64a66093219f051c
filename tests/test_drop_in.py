"""In place of TeaLeaf: its decks, its flags, and the log that its job scripts read."""

import re
import shutil

import pytest

from conftest import ROOT

FAULTS = ROOT / "tests/faults"
PLAIN_U = 2266.94181033  # of plain.in, and of the decks that differ from it only in their keys


def test_the_fortran_log(run, root, tmp_path):
    shutil.copy(root / "configs/decks/problem1.in", tmp_path / "tea.in")
    result = run("omp", None, folder=tmp_path)
    log = (tmp_path / "tea.out").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["record.json", "tea.in", "tea.out"]
    for text in (log, result.stderr):
        assert len(re.findall(r"^ Step +\d+ time .* timestep +4.00E-03$", text, re.MULTILINE)) == 10
        assert len(re.findall(r"^Iteration count +1[012]$", text, re.MULTILINE)) == 10
    for text in (log, result.stdout):
        assert re.search(r"Test problem +1 is within +0\.\d+E.\d+% of the expected solution", text)
        assert "This test is considered PASSED" in text
        assert re.fullmatch(r" Wall clock [\d.]+", text.splitlines()[-1])
    first, last = re.findall(r"^ step:(.{7})(.{26})(.{26})(.{26})(.{26})(.{26})$", log, re.MULTILINE)
    assert [float(x) for x in first] == pytest.approx([0, 100, 8401.6, 84.016, 3.49, 84.265])
    assert last[5].strip().startswith("0.157550841832")
    assert last[5].endswith("E+03")


def test_the_cpp_log_and_flags(run, deck, problem1):
    path = deck(problem1.replace("tl_", ""))
    flags = ["-i", path, "-o", "cpp.log", "-solver", "cheby", "-x", "64", "-y", "64", "-d", "0"]
    result = run("omp", None, *flags, "--staging-buffer", "false", "--steps", "1")
    assert result.log is None
    for text in ((result.folder / "cpp.log").read_text(), result.stdout):
        assert re.search(r" Timestep 1\n Cheby: \t+\d+ iterations\n Wallclock: \t+[\d.]+s\n", text)
        assert " Expected 1.084697720003111e+02\n Actual   1.0846977203" in text
        assert " This run PASSED (Difference is within" in text
        assert text.endswith("Result:\n - Problem: 64x64@1\n - Outcome: PASSED\n")


def test_a_table_of_answers_is_used_when_named(run, deck, problem1, tmp_path):
    table = tmp_path / "tea.problems"
    table.write_text("10 10 9 1.0\r\n10 10 10 158.0\r\n")
    result = run("omp", deck(problem1.replace("tl_", "")), "-p", table, exit=1)
    assert result.record["check"]["expected_U"] == 158
    assert " - Outcome: FAILED" in result.stdout
    assert "PASSED" not in result.stdout + result.log
    table.write_text("10 10 9 1.0\n10 10 158.0\n")
    assert f"{table}:2:" in run("omp", "problem1", "-p", table, exit=2).stderr


def test_deck_keys_that_shape_the_log(run, deck, problem1):
    keys = "profiler_on tl_check_result summary_frequency=4 opencl_type=gpu use_c_kernels\n*endtea"
    result = run("mpi", deck(problem1.replace("*endtea", keys)), workers=2)
    assert re.findall(r"^ step: +(\d+)", result.log, re.MULTILINE) == ["0", "4", "8", "10"]
    assert result.log.count("EXACT error calculated as") == 10
    assert re.search(r"Profiler Output.*\n compute .*\n pack .*\n halo_wait ", result.log)
    assert result.stdout.count("change nothing here: opencl_type, use_c_kernels") == 1


TYPED = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "upper case and tabs": lambda text: text.upper().replace(" ", "\t").replace("=", " = "),
    "title, no last newline": lambda text: "My pipe, May 2\n" + text.replace("=", " ").rstrip(),
    "numbers": lambda text: text.replace("e-15", "d-15").replace("=0.1", "=.1"),
    "keys on one line": lambda text: re.sub(r"\n(?=[xyiet])(?<!8.0\n)", " ", text),
    "latin-1 comment": lambda text: b"! caf\xe9\n" + text.encode(),
}


@pytest.mark.parametrize("form", TYPED)
def test_decks_as_people_type_them(run, deck, problem1, form):
    record = run("omp", deck(TYPED[form](problem1))).record
    assert (record["status"], record["method"]["eps"]) == ("passed", 1e-15)


@pytest.mark.parametrize(
    ("words", "style"),
    [
        ("-f fortran-keys.in -p plain.problems", "cpp"),
        ("--file fortran-keys.in", "cpp"),
        ("-solver cg", "cpp"),
        ("--solver cg", "fortran"),
        ("fortran-keys.in -p plain.problems", "fortran"),
        ("-f plain.in --log-style fortran", "fortran"),
        ("fortran-keys.in --log-style cpp", "cpp"),
    ],
)
def test_the_cpp_codes_flags_give_its_log(run, tmp_path, words, style):
    shutil.copy(FAULTS / "fortran-keys.in", tmp_path / "tea.in")
    result = run("omp", None, *(FAULTS / word if "." in word else word for word in words.split()), folder=tmp_path)
    for text in (result.log, result.stdout):
        assert ("Wallclock:" in text, "Wall clock" in text) == (style == "cpp", style == "fortran")


def test_keys_of_other_ports_give_one_note(run):
    result = run("omp", "foreign-keys")
    assert result.record["summary"]["U"] == pytest.approx(PLAIN_U, rel=1e-9)
    assert re.findall(r" Note +(.*)", result.log) == ["these keys change nothing here: use_amgx, tiles"]
    assert "Profiler Output" in result.log


def test_a_table_of_answers_may_hold_3d_meshes(run, tmp_path):
    record = run("omp", "problem1-3d", "-p", FAULTS / "five.problems").record
    assert (record["status"], record["check"]["tolerance"]) == ("passed", 1e-5)
    table = tmp_path / "mixed.problems"
    table.write_text("10 10 10 1.0\n10 10 9 10 2.0\n10 10 10 10 3.0")
    assert run("omp", "problem1-3d", "-p", table, exit=1).record["check"]["expected_U"] == 3


def test_the_profile_flag_stands_for_the_key(run):
    flags = ["--device", 0, "--file", FAULTS / "plain.in", "--profile", "true", "--staging-buffer", "auto"]
    assert "Profiler Output" in run("omp", None, *flags).stdout
    assert "Profiler Output" not in run("omp", "foreign-keys", "--profile", "false").log
