"""Checks the examples, the links and the completeness of the manual.

The code blocks of a page run in order, in one empty directory:

- A `python` block is executed; the blocks of a page share one namespace.
- In a `sh` block, each `fogsim` command must succeed.
- A `yaml` block must validate, as a whole scenario or else on top of `hfco`.
- After `<!-- file: NAME -->`, a block is only saved under that name.
- After `<!-- output: excerpt -->`, each line must begin a line that the last command printed on a terminal.
- After `<!-- not run: REASON -->`, a block is skipped.
"""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import fogsim
from fogsim.results.glossary import METRICS

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"(?:^<!-- (file|output|not run): ([^\n]*?) -->\n+)?^```([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL
)


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def validate_scenario(text):
    keys = set(re.findall(r"^(\w+):", text, re.MULTILINE))
    if "extends" not in keys and not keys >= {"duration", "fogs", "devices", "apps"}:
        text = f"extends: hfco\n{text}"
    Path("example.yaml").write_text(text, "utf-8")
    fogsim.load_scenario("example.yaml")


def normalize_lines(text):
    """Return the lines of `text` with single spaces and without terminal escape sequences."""
    return [" ".join(line.split()) + " " for line in re.sub(r"\x1b\[[\d;?]*\w", "", text).splitlines() if line]


def parse_inline_tokens(page):
    """Return each inline token of `page`, with the type of the block that it is in."""
    tokens = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [(tokens[index - 1].type, token) for index, token in enumerate(tokens) if token.type == "inline"]


def list_anchors(page):
    headings = [token.content for block_type, token in parse_inline_tokens(page) if block_type == "heading_open"]
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def list_code_words(page):
    spans = [
        child.content
        for _, token in parse_inline_tokens(page)
        for child in token.children
        if child.type == "code_inline"
    ]
    return set(re.findall(r"[\w$]+", " ".join(spans).replace("-", "_")))


def iter_schema_keys(node):
    if isinstance(node, dict):
        yield from node.get("properties", {})
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from iter_schema_keys(child)


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_examples_run(page, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    namespace, output_lines = {"__name__": "__main__"}, []
    for marker, name, language, text in BLOCK.findall(page.read_text("utf-8")):
        if marker == "file":
            Path(name).write_text(text, "utf-8")
        elif marker == "output":
            for expected in normalize_lines(text):
                assert any(line.startswith(expected) for line in output_lines), (expected, output_lines)
        elif marker:
            continue
        elif language == "python":
            exec(compile(text, str(page), "exec"), namespace)
        elif language == "yaml":
            validate_scenario(text)
        elif language == "sh":
            for command in re.findall(r"^fogsim (.*)", text.replace("\\\n", " "), re.MULTILINE):
                result = cli(*shlex.split(command, comments=True))
                assert result.status == 0, f"fogsim {command}\n{result.err}"
                output_lines = normalize_lines(result.out)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=get_page_id)
def test_links_and_anchors_resolve(page):
    broken_links = []
    for _, token in parse_inline_tokens(page):
        for child in token.children:
            link = child.attrs.get("href") or child.attrs.get("src")
            if link and not link.startswith(("http:", "https:")):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in list_anchors(target)):
                    broken_links.append(link)
    assert broken_links == []


def test_scenario_reference_names_every_schema_key(cli):
    keys = set(iter_schema_keys(json.loads(cli("schema").out)))
    assert {"duration", "coherence_time"} <= keys
    assert keys - list_code_words(REFERENCE / "scenario.md") == set()


def test_metrics_reference_names_every_metric():
    assert METRICS.keys() - list_code_words(REFERENCE / "metrics.md") == set()


def test_citation_has_current_version():
    assert f"\nversion: {fogsim.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
