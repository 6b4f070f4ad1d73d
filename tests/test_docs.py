"""The examples in the manual and in the docstrings print what they say.

So do those of every release: `data/released-snippets.md` keeps them with their output. A block
marked `python` is run, and one marked `py` is a fragment.
"""

import doctest
import importlib
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

import playground as pg
from tests import snippets
from tests.models.remote.stand_in import StandIn, Weights
from tests.servers import Stocked, serving

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
RELEASED = (ROOT / "tests/data/released-snippets.md").read_text("utf-8")
RELEASED_OUTPUT = dict(
    zip(snippets.blocks(RELEASED, "python"), snippets.blocks(RELEASED, "text"), strict=True)
)
# Keyed by the code, so that a snippet which is both released and in the manual runs once.
NAMES = {
    code: f"{page}:{number}"
    for page, markdown in {"released": RELEASED, **PAGES}.items()
    for number, code in enumerate(snippets.blocks(markdown, "python"))
}
WITH_DOCTESTS = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("playground/**/*.py"))
    if re.search(r"^ *>>> ", path.read_text("utf-8"), re.M)
]
PLAYGROUND_ADDRESS = "http://127.0.0.1:7860"
MODEL_SERVER_ADDRESS = "http://localhost:8080/v1"


@pytest.fixture
def run(smol, gpt2, monkeypatch, tmp_path):
    """Runs a snippet on the models that the tests hold, with test servers for those it names."""
    load_model = pg.load_model

    def load(name, *arguments, **options):
        if "base_url" in options:
            return load_model(name, *arguments, **options)
        return {smol.name: smol, gpt2.name: gpt2}[name]

    def run(code):
        with ExitStack() as servers:
            if PLAYGROUND_ADDRESS in code:
                address = servers.enter_context(serving(Stocked(smol)))
                calls = snippets.run(code.replace(PLAYGROUND_ADDRESS, address))
                return [
                    snippets.Printed(call.line, call.text.replace(address, PLAYGROUND_ADDRESS))
                    for call in calls
                ]
            if MODEL_SERVER_ADDRESS in code:
                server = servers.enter_context(StandIn(Weights(smol.name), name=smol.name))
                code = code.replace(MODEL_SERVER_ADDRESS, server.url)
            return snippets.run(code)

    monkeypatch.setattr(pg, "load_model", load)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("code", NAMES, ids=NAMES.get)
def test_a_snippet_prints_what_its_comments_say_and_what_it_did_when_released(run, code):
    calls = run(code)
    assert snippets.broken_promises(code, calls) == []
    if code in RELEASED_OUTPUT:
        printed = "".join(call.text for call in calls)
        assert snippets.matches(RELEASED_OUTPUT[code], printed), printed


@pytest.mark.parametrize(
    ("code", "broken_lines"),
    [
        ("print(' Kyoto')  # Kyoto", []),
        ("print(0.99999, 'eos')  # 0.99… eos", []),
        ("print(\n    1,\n)  # 1", []),
        ("for i in (1, 2, 3):\n    print(i)\n    # 1\n    # …", []),
        ("print('# 1')\n\n# This is no promise.", []),
        ("print(887)  # 88", [1]),
        ("print(1)  # 2\nprint(2)  # 1", [1, 2]),
        ("print('a', 'b', sep='\\n')  # a…", [1]),
        ("print(\n    1,\n)  # 2", [1]),
        ("for i in (1, 2):\n    print(i)\n    # 1", [2]),
        ("if False:\n    print(1)  # 1", [2]),
    ],
)
def test_a_comment_is_held_to_the_whole_output_of_its_own_print(code, broken_lines):
    broken = snippets.broken_promises(code, snippets.run(code))
    assert [line for line, _, _ in broken] == broken_lines


def test_every_public_name_is_in_the_manual():
    code = re.findall(r"```.*?```|`.*?`", "".join(PAGES.values()), re.S)
    words = set(re.findall(r"\w+", " ".join(code)))
    assert [name for name in pg.__all__ if name not in words] == []


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_the_examples_in_a_module_s_docstrings_print_what_they_say(name):
    results = doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS)
    assert results.attempted > 0
    assert results.failed == 0


def anchors_of(markdown):
    """The anchors that a repository's page gives to the headings."""
    headings = re.findall(r"^#+ (.*)", markdown, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_of_the_manual_leads_to_a_file_and_a_heading_that_exist():
    links = [
        (page, *link.partition("#")[::2])
        for page, markdown in PAGES.items()
        for link in re.findall(r"\]\((?!http)([^) ]+)\)", re.sub(r"`.*?`", "", markdown))
    ]
    assert len(links) > len(PAGES)
    broken = []
    for page, path, anchor in links:
        target = (ROOT / page).parent / path if path else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors_of(target.read_text("utf-8"))):
            broken.append((page, path, anchor))
    assert broken == []
