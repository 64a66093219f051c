"""The manual's links and example files. test_install.py checks the links of the installed copy."""

import tomllib

import pytest

from conftest import ROOT
from heatscale.sweep.spec import load_sweep
from pages import blocks, broken_links, links

PAGES = sorted((ROOT / "docs").rglob("*.md"))
EXAMPLES = [(page.name, text) for page in PAGES for language, text in blocks(page) if language == "toml"]


def test_every_link_leads_to_a_file_and_a_heading():
    assert broken_links(ROOT) == []


def test_broken_links_are_found(tmp_path):
    (top := tmp_path / "top").mkdir()
    (tmp_path / "outside.md").touch()
    good = "[a](#the---halo-option) [b](README.md#twice-1) [c](https://example.org/x) `[d](code.md)`"
    bad = "[e](#twice-2) ![f](gone.png) [g](../outside.md)"
    (top / "README.md").write_text(f"# The `--halo` option\n# Twice\n# Twice\n\n| {good} |\n|-|\n| {bad} |\n")
    assert broken_links(top) == [f"README.md: {link}" for link in ("#twice-2", "gone.png", "../outside.md")]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {index, *(index.parent / link for link in links(index))} >= set(PAGES)


@pytest.mark.parametrize("text", [text for _, text in EXAMPLES], ids=[name for name, _ in EXAMPLES])
def test_an_example_is_toml_and_a_sweep_file_is_accepted(text, tmp_path):
    if "study" in tomllib.loads(text):
        (tmp_path / "example.toml").write_text(text)
        assert load_sweep(tmp_path / "example.toml").studies
