"""The manual's links, lists and tables agree with the repository. `make docs` checks the built site."""

import re
import runpy
import tomllib
from pathlib import Path

import pytest

import mvcpipe
from mvcpipe.data import archive

ROOT = Path(__file__).resolve().parents[1]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
find_broken_links = runpy.run_path(str(ROOT / "docs/links.py"))["find_broken_links"]


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    assert not list(find_broken_links(ROOT / page))


def test_link_checker_reports_only_broken_links(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# `Run` it, now\n```\n# code\n[a](in-code.md)\n```\n"
        "[a](#run-it-now) [b](a.md#run-it-now) [c](https://example.org/x) `[d](inline.md)`\n"
        '[e](#code) ![f](gone.png) <img src="lost.png">\n[g]: a.md#run-it-now-1\n'
    )
    assert list(find_broken_links(page)) == ["#code", "gone.png", "lost.png", "a.md#run-it-now-1"]


def test_site_navigation_lists_every_page():
    nav = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    assert sorted(re.findall(r"[\w/-]+\.md", str(nav))) == sorted(PAGES)


def test_api_reference_documents_every_public_name():
    reference = "".join(page.read_text() for page in ROOT.glob("docs/api*.md"))
    entries = set(re.findall(r"(?m)^::: (.*)", reference))
    for name in set(dir(mvcpipe)) - {"__version__", "datasets", "PROPOSALS"}:
        value = getattr(mvcpipe, name)
        assert {value.__module__, f"{value.__module__}.{name}"} & entries, name
        assert value.__doc__ and not value.__doc__.startswith(f"{name}("), f"{name} has no docstring"


def test_documented_format_versions_match_archive_versions():
    rows = re.findall(r"(?m)^\| `(\w+)` \| (\d+) \|", (ROOT / "docs/architecture.md").read_text())
    assert {kind: int(version) for kind, version in rows} == archive.VERSIONS


def test_table_writer_updates_only_tables_whose_results_exist(tmp_path):
    rewrite_tables = runpy.run_path(str(ROOT / "docs/tables.py"))["regenerate_tables"]
    (tmp_path / "one_view.csv").write_text(
        "method,dataset,seeds,acc,nmi,published_acc\nDEC,digits,1,73.844,70,83.41\nNCSC,digits,0,,,\n"
    )
    unchanged_block = "<!-- table: table3 -->\nold\n<!-- end -->"
    page = rewrite_tables(
        f"{unchanged_block}\nprose\n<!-- table: one-view -->\nstale\n<!-- end -->", tmp_path
    )
    assert page.startswith(f"{unchanged_block}\nprose\n") and "stale" not in page
    assert "| DEC | 73.84 [83.41] / 70.00 |\n| NCSC | too large |" in page
