"""Every lesson runs in a real kernel, gives the outputs that it holds, and claims only those."""

import copy
import json
import re
from decimal import Decimal

import nbformat
import pytest
from nbconvert import HTMLExporter

from tests.lessons import FIGURE, LESSONS, ROOT, code_cells, figures, rerun, running_kernel

PARTS = ["Predict", "Experiment", "What it shows", "Exercise"]
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)

# What depends on a machine's speed: a duration, one time against another, and the fastest engine.
TIMES = re.compile(
    r"(&lt; )?\d[\d,.]*( ms\b| s\b|(%|×) of model time|× as long)| ★ fastest( correct)?"
)
# A count is exact. A figure that has been rounded has a point, an exponent or a unit.
ROUNDED = re.compile(r"(\d+\.\d+(?:e-\d+)?|\d+(?=%| bits))")


@pytest.fixture(scope="module")
def kernel():
    with running_kernel() as manager:
        yield manager


def read(path):
    return nbformat.read(path, as_version=4)


def results(cell):
    """A cell's outputs, without the pictures and the timeline's times."""
    outputs = copy.deepcopy(cell.outputs)
    for data in (output.get("data", {}) for output in outputs):
        data.pop("image/png", None)
        for series in data[FIGURE]["data"] if FIGURE in data else []:
            if series.get("meta", "").startswith("time-"):
                del series["y"], series["hovertext"]
    return [output.get("text") or output.data for output in outputs]


def differences(old, new):
    """The pairs that differ by more than one CPU's arithmetic and speed do from another's."""
    match old, new:
        case dict(), dict() if old.keys() == new.keys():
            return [pair for key in old for pair in differences(old[key], new[key])]
        case list(), list() if len(old) == len(new):
            return [pair for both in zip(old, new, strict=True) for pair in differences(*both)]
        case str(), str():
            return text_differences(old, new)
        case float(), float() if new == pytest.approx(old, rel=2e-3, abs=1e-4):
            return []
    return [] if old == new else [(old, new)]


def text_differences(old, new):
    """A rounded figure may be off by one in its last digit. All the rest must be the same."""
    olds, news = (ROUNDED.split(TIMES.sub("", text)) for text in (old, new))
    if olds[::2] != news[::2]:
        return [(old, new)]
    pairs = zip(map(Decimal, olds[1::2]), map(Decimal, news[1::2]), strict=True)
    return [(a, b) for a, b in pairs if abs(a - b) > Decimal(10) ** a.as_tuple().exponent]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("86% pruned, 2.8 bits, Z = 6.09e-4", "85% pruned, 2.9 bits, Z = 6.10e-4", True),
        ("<b>7.7 ms</b> 4.1% of model time", "<b>1.20 s</b> 2.0× of model time", True),
        ("csd ★ fastest, &lt; 0.01 ms", "csd, 3 ms", True),
        ({"y": [0.5, None, 12]}, {"y": [0.5001, None, 12]}, True),
        ("86% pruned", "84% pruned", False),
        ("99.99907%", "99.9991%", False),
        ("Z = 6.09e-4", "Z = 6.09e-5", False),
        ("12 allowed", "13 allowed", False),
        ("23 spellings", "24 spellings", False),
        ("Kyoto in 3 ms", "Tokyo in 3 ms", False),
        ({"y": [0.5]}, {"y": [0.51]}, False),
        ({"y": [4000]}, {"y": [4001]}, False),
        (["one output"], ["one output", "and another"], False),
    ],
)
def test_outputs_may_differ_only_in_rounding_and_times(old, new, is_same):
    assert (differences(old, new) == []) == is_same


def test_the_manual_lists_all_nine():
    pages = [path.read_text("utf-8") for path in ROOT.glob("docs/**/*.md")]
    links = [re.findall(r"\./notebooks/(.*?\.ipynb)\)", page) for page in pages]
    assert [path.name for path in LESSONS] in links
    assert len(LESSONS) == 9


@each_lesson
def test_a_lesson_has_its_parts_a_widget_and_the_steps_for_colab(path):
    lesson = read(path)
    nbformat.validate(lesson)
    prose = "\n".join(cell.source for cell in lesson.cells if cell.cell_type == "markdown")
    assert re.findall("^## (.*)", prose, re.M) == PARTS
    assert re.search("Colab.*Change runtime type.*%pip install", prose)
    assert any("pg.Playground(" in cell.source for cell in code_cells(lesson))


@each_lesson
def test_a_lesson_is_small_and_shows_its_results_without_a_kernel(path):
    lesson = read(path)
    assert path.stat().st_size < 100_000
    assert not re.search(r"<script|jupyter\.widget|site-packages|stderr|\\r", json.dumps(lesson))
    page, _ = HTMLExporter(template_name="basic").from_notebook_node(lesson)
    assert page.count("data:image/png") == len(figures(lesson))
    assert "A saved copy" in page


@each_lesson
def test_a_lesson_holds_the_outputs_of_a_run_and_claims_what_they_show(kernel, path):
    saved = read(path)
    lesson = rerun(saved, kernel)
    for old, new in zip(code_cells(saved), code_cells(lesson), strict=True):
        stale = differences(results(old), results(new))
        assert stale == [], f"Cell [{new.execution_count}] is stale: run make lesson-outputs."

    end = next(i for i, cell in enumerate(lesson.cells) if "## What it shows" in cell.source)
    outputs = [output for cell in saved.cells[:end] for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    claims = re.findall(r"\*\*(.+?)\*\*", lesson.cells[end].source)
    assert len(claims) >= 3
    assert [claim for claim in claims if claim not in printed] == []
