"""Run the lessons, and keep their outputs in a form that shows without a kernel.

`python -m tests.lessons` rewrites all of them, and `python -m tests.lessons 3 5` only those two.
It needs Chromium, which draws a picture of each plotly figure.
"""

import base64
import copy
import io
import os
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from PIL import Image
from playwright.sync_api import sync_playwright

from playground.inspector import assets
from tests.hosts.page.conftest import CHROMIUM, launch

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
FIGURE = "application/vnd.plotly.v1+json"
WIDGET = "application/vnd.jupyter.widget-view+json"
PICTURE_WIDTH = 720
# Every lesson gets the model that the first one loaded, and on the CPU even if there is a GPU.
SHARE_THE_MODEL = """
import functools, playground
playground.load_model = functools.cache(functools.partial(playground.load_model, device="cpu"))
"""


@contextmanager
def running_kernel():
    """One for all lessons, since importing torch takes longer than most of them do."""
    manager = AsyncKernelManager()
    manager.kernel_spec.argv[0] = sys.executable
    environment = os.environ | {
        "PYTHONPATH": str(ROOT),
        "OMP_NUM_THREADS": "1",
        "PLOTLY_RENDERER": "plotly_mimetype",  # The figure's data, without plotly.js.
    }
    with tempfile.TemporaryDirectory() as folder:
        run_sync(manager.start_kernel)(cwd=folder, env=environment)
        try:
            _execute([nbformat.v4.new_code_cell(SHARE_THE_MODEL)], manager)
            yield manager
        finally:
            run_sync(manager.shutdown_kernel)(now=True)


def rerun(lesson, kernel):
    """A copy of the lesson with new outputs. Its figures have no pictures yet."""
    lesson = copy.deepcopy(lesson)
    _execute([nbformat.v4.new_code_cell("%reset -f"), *lesson.cells], kernel)
    for number, cell in enumerate(code_cells(lesson), 1):
        cell.execution_count = number
        cell.metadata = {}
        cell.outputs = [kept for output in cell.outputs if (kept := _cleaned(output))]
    return lesson


def code_cells(lesson):
    return [cell for cell in lesson.cells if cell.cell_type == "code"]


def figures(lesson):
    outputs = [output for cell in code_cells(lesson) for output in cell.outputs]
    return [output for output in outputs if FIGURE in output.get("data", {})]


def _execute(cells, kernel):
    """Fills in the outputs of these cells."""
    notebook = nbformat.v4.new_notebook()
    notebook.cells = cells
    client = NotebookClient(notebook, km=kernel, timeout=600, coalesce_streams=True)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()


def _cleaned(output):
    """What a reader needs of an output, or None."""
    if output.output_type == "stream":
        text = re.sub(".*\r", "", output.text)  # A progress bar erases itself in this way.
        is_result = text and output.name == "stdout"
        return nbformat.v4.new_output("stream", text=text) if is_result else None
    data = output.data
    if WIDGET in data:  # The next output is the widget's plain copy.
        return None
    if "text/html" in data:
        # The copy's random key ties it to a live widget, and there is none.
        data = {"text/html": re.sub(" dp-saved-[0-9a-f]+", "", data["text/html"])}
    return nbformat.v4.new_output("display_data", data=data)


def _add_picture(output, page):
    """A viewer that cannot draw plotly's data shows this in its place."""
    draw = "async ({data, layout}) => { await Plotly.newPlot('figure', data, layout) }"
    page.evaluate(draw, output.data[FIGURE])
    screenshot = page.locator("#figure .svg-container").screenshot()
    page.evaluate("Plotly.purge('figure')")
    picture = io.BytesIO()
    Image.open(io.BytesIO(screenshot)).quantize(64, Image.Quantize.FASTOCTREE).save(
        picture, "PNG", optimize=True
    )
    output.data["image/png"] = base64.b64encode(picture.getvalue()).decode()


def main(numbers):
    paths = [path for path in LESSONS if not numbers or path.name.split("-")[0] in numbers]
    if len(paths) < len(set(numbers)):
        sys.exit(f"Name lessons by their numbers, from 1 to {len(LESSONS)}.")
    if CHROMIUM is None:
        sys.exit("The pictures of the figures need Chromium on PATH, and there is none.")

    # Playwright has an event loop of its own, so the kernel is done before the browser starts.
    lessons = {}
    with running_kernel() as kernel:
        for path in paths:
            print(f"Running {path.name}", flush=True)
            lessons[path] = rerun(nbformat.read(path, as_version=4), kernel)

    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.set_content(f'<div id="figure" style="width: {PICTURE_WIDTH}px"></div>')
        page.add_script_tag(path=assets.PLOTLY)
        for path, lesson in lessons.items():
            for output in figures(lesson):
                _add_picture(output, page)
            nbformat.write(lesson, path)
            print(f"Wrote {path.name}, {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main(sys.argv[1:])
