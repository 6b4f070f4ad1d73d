"""The widget in a real JupyterLab, with a real kernel. The tests share one of each."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.hosts.page.conftest import PATIENCE_MS, window
from tests.servers import eventually

ROOT = Path(__file__).parents[3]
KERNEL_IS_IDLE = """() =>
    window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === "idle"
    && !document.getElementById("jupyterlab-splash")"""
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
TOKENS = ".dp-ribbon .dp-token"
SAVED_TOKENS = ".dp-ribbon-line bdi"


class Lab:
    """A notebook to which cells are added and run, as its user would."""

    def __init__(self, page, path):
        self.page, self.path = page, path

    def command(self, name, **arguments):
        execute = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(execute, [name, arguments])

    def start(self, code):
        """Returns the cell's output area."""
        cells = self.page.locator(".jp-Notebook .jp-CodeCell")
        cell = cells.nth(index := cells.count() - 1)
        cell.locator(".cm-content").fill(code)
        self.page.keyboard.press("Shift+Enter")
        expect(cells).to_have_count(index + 2)
        return cell.locator(".jp-OutputArea")

    def run(self, code):
        output = self.start(code)
        expect(output.locator("xpath=../..").locator(".jp-InputPrompt")).to_have_text(
            re.compile(r"\d")
        )
        return output

    def save(self):
        self.command("docmanager:save")
        return self.path.read_text()

    def reload(self):
        self.save()
        self.page.reload()
        self.page.wait_for_function(KERNEL_IS_IDLE)


@pytest.fixture(scope="module")
def context(browser):
    with window(browser) as context:
        yield context


@pytest.fixture(scope="module")
def shared_lab(context, tmp_path_factory):
    with jupyter_lab(context, tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@contextmanager
def jupyter_lab(context, tmp_path, kernel="python3"):
    for plugin, values in SETTINGS.items():
        path = tmp_path / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()])
    notebook.metadata.kernelspec = {"name": kernel, "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "widget.ipynb")
    folders = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    environment = {
        **os.environ,
        **dict.fromkeys(folders, str(tmp_path / "home")),
        "JUPYTERLAB_SETTINGS_DIR": str(tmp_path / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(tmp_path / "workspaces"),
        "PYTHONPATH": str(ROOT),
        "OMP_NUM_THREADS": "1",
    }
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", "--port=0", "--expose-app-in-browser", "--LabApp.news_url=None"),
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    server = subprocess.Popen(command, cwd=tmp_path, env=environment)
    try:
        about = tmp_path / "home" / f"jpserver-{server.pid}.json"
        eventually(lambda: server.poll() is not None or (about.exists() and about.read_text()))
        assert server.poll() is None, "JupyterLab did not start."
        details, page = json.loads(about.read_text()), context.new_page()
        page.goto(f"{details['url']}doc/tree/widget.ipynb?token={details['token']}")
        page.wait_for_function(KERNEL_IS_IDLE)
        yield Lab(page, tmp_path / "widget.ipynb")
        page.close()
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def lab(shared_lab, small):
    """A notebook whose one cell has loaded `model`."""
    shared_lab.command("notebook:select-all")
    shared_lab.command("notebook:delete-cell")
    expect(shared_lab.page.locator(".jp-Notebook .jp-CodeCell")).to_have_count(1)
    shared_lab.run(f"import playground as pg\nmodel = pg.load_model({small.name!r}, 'cpu')")
    return shared_lab


def press(view, name):
    view.get_by_role("button", name=name, exact=True).click()


def test_the_widget_is_live_both_ways(lab):
    lab.run(
        "session = pg.Session(model, pg.Regex('<b>[0-9]'), prompt='x')\n"
        "widget = pg.Playground(session)"
    )
    view, twin = lab.run("widget"), lab.run("widget")
    other = lab.run(
        "other = pg.Playground(model, pg.Regex('z{4000}'), prompt='y', max_tokens=4000); other"
    )
    editor = view.get_by_role("textbox", name="Constraint", exact=True)
    expect(editor).to_have_value("<b>[0-9]")

    # A click steps the session and the other view. A call in Python repaints both.
    press(view, "Step")
    expect(twin.locator(TOKENS)).to_have_text(["<"])
    expect(view.locator("tbody tr[data-status=masked]").first).to_contain_text("the regex expects")
    expect(lab.run("print(session.text); session.force('b>7');")).to_have_text("<")
    expect(view.locator(TOKENS)).to_have_text(list("<b>7"))
    view.get_by_role("tab", name="Timeline").click()
    expect(view.locator(".dp-timeline")).to_have_attribute("data-steps", "4")
    expect(lab.run("session.run(); session").locator(SAVED_TOKENS)).to_have_text([*"<b>7", "end"])
    expect(twin.locator(".dp-transport")).to_contain_text("✓ valid")

    # While the other widget plays, cells run and this widget keeps its own run.
    press(other, "Play")
    expect(other.locator(TOKENS).nth(2)).to_be_attached()
    lab.run("session.rewind(2)")
    expect(view.locator(TOKENS)).to_have_text(list("<b"))
    press(other, "Pause")
    expect(other.locator(".dp-run")).to_have_attribute("aria-busy", "false")
    count = other.locator(TOKENS).count()
    expect(lab.run(f"print(other.session.text == 'z' * {count})")).to_have_text("True")

    # An edit makes a branch, which `widget.session` follows. The other view keeps what it typed.
    twin.get_by_role("textbox", name="Prompt").fill("half typed")
    editor.fill("<bold")
    press(view, "Play")
    expect(twin.locator(TOKENS)).to_have_text([*"<bold", "end"])
    expect(twin.get_by_role("textbox", name="Prompt")).to_have_value("half typed")
    expect(lab.run("print(widget.session.text, session.text)")).to_have_text("<bold <b")
    lab.run("session.step();")
    expect(editor).to_have_value("<b>[0-9]")
    expect(view.locator(TOKENS)).to_have_text(list("<b>"))
    expect(other.locator(TOKENS)).to_have_count(count)

    # Long work comes in slices, over the same channel.
    view.get_by_role("tab", name="Distortion").click()
    press(view, "Measure distortion")
    expect(view.locator(".dp-job tbody th").first).to_have_text(re.compile("<b>[0-9]"))

    assert "print(widget.session.text" in lab.save()
    assert lab.path.stat().st_size < 30_000 + 150 * count  # It holds tokens, and no renderer.


def test_a_study_opens_in_many_inputs(lab):
    view = lab.run(
        "rows = [{'text': 'one', 'gold': 'a'}, {'text': 'two', 'gold': 'b'}]\n"
        "study = pg.Study(model, pg.Choice(['a']), rows, prompt='{text}:', expected='gold')\n"
        "pg.Playground(study.run(progress=True))"
    )
    assert lab.save().count("widget-view") == 1  # The progress bar is not a widget.
    expect(view.get_by_label("Result", exact=True)).to_contain_text("Yours gets 1 of 2 right.")
    expect(view.get_by_text("No figure below is of the setup")).to_be_hidden()
    expect(view.get_by_text("the run on show")).to_be_hidden()
    view.get_by_role("textbox", name="Constraint", exact=True).fill("c")
    press(view, "+ Variant")
    expect(view.locator(".dp-setups tbody tr")).to_contain_text(["50%", "0%"])
    press(view, "Open row 1")
    expect(view.locator(TOKENS)).to_have_text(["c", "end"])
    expect(view.locator(".dp-filled")).to_have_text("{text} is two")


def test_the_widget_says_where_its_constraint_will_run(lab):
    view = lab.run("pg.Playground(model, pg.Regex('(?!0)[0-9]'), prompt='x')")
    view.get_by_role("tab", name="Where it will run").click()
    openai = view.locator(".dp-targets tr", has_text="OpenAI").last
    expect(openai).to_contain_text("refuses")
    openai.click()
    press(view, "Use this rewrite")
    expect(view.get_by_role("textbox", name="Constraint", exact=True)).to_have_value("[1-9]")


SESSION = "session = pg.Session(model, pg.Regex('123'), prompt='x')\n"


def constraint_in(view):
    return view.get_by_role("textbox", name="Constraint", exact=True)


def test_a_line_says_how_python_reads_the_run_on_show(lab):
    view = lab.run(SESSION + "pg.Playground(session)")
    line = view.locator(".dp-kernel code")
    expect(line).to_have_text("session.text")
    constraint_in(view).fill("45")
    press(view, "Play")
    expect(view.locator(TOKENS)).to_have_text([*"45", "end"])
    expect(line).to_have_text(re.compile(r"^Out\[\d+\]\.session\.text$"))
    expect(lab.run(f"print({line.text_content()})")).to_have_text("45")

    # The edit came before the first step, and the user's session is still a branch.
    lab.run("session.run();")
    expect(view.locator(TOKENS)).to_have_text([*"123", "end"])
    expect(line).to_have_text("session.text")
    lab.run("mine, session = session, None")
    expect(line).to_have_text("mine.text")
    press(view, "Reset")
    expect(view.locator(TOKENS)).to_have_count(0)
    expect(lab.run("print(len(mine.steps))")).to_have_text("0")


def test_a_click_that_waits_for_a_cell_says_so(lab):
    view = lab.run(SESSION + "pg.Playground(session)")
    expect(constraint_in(view)).to_have_value("123")
    lab.start(
        "import os, time\n"
        "def stall(state):\n"
        "    open('began', 'w').close()\n"
        "    while not os.path.exists('go'): time.sleep(0.05)\n"
        "    return True\n"
        "schema = pg.JsonSchema({'type': 'boolean'})\n"
        "slow = pg.Playground(model, schema, prompt='x', callbacks={'$': stall})\n"
        "slow.session.step();"
    )
    try:
        eventually(lab.path.with_name("began").exists)
        press(view, "Step")
        expect(view.locator(".dp-kernel")).to_contain_text("Waiting for the kernel")
    finally:
        lab.path.with_name("go").touch()
    expect(view.locator(TOKENS)).to_have_text(["1"])
    expect(view.locator(".dp-kernel code")).to_have_text("session.text")


def test_ctrl_s_saves_from_inside_the_widget_and_other_keys_stay_there(lab):
    view = lab.run(SESSION + "pg.Playground(session)  # Saved by a key.")
    constraint_in(view).click()
    expect(constraint_in(view)).to_be_focused()
    lab.page.keyboard.press("ControlOrMeta+s")
    eventually(lambda: "Saved by a key" in lab.path.read_text())
    press(view, "Step")
    for key in ("a", "b", "ArrowRight"):  # The first two would each add a cell.
        lab.page.keyboard.press(key)
    expect(view.locator(TOKENS)).to_have_text(["1", "2"])
    expect(lab.page.locator(".jp-Notebook .jp-CodeCell")).to_have_count(3)


def test_large_type_keeps_the_run_on_screen(lab):
    lab.page.set_viewport_size({"width": 1000, "height": 720})  # As wide as beside a sidebar.
    view = lab.run(SESSION + "pg.Playground(session)")
    press(view, "Step")
    lab.page.keyboard.press("l")
    expect(view.locator(".dp")).to_have_attribute("data-large", "")
    for part in (".dp-transport", ".dp-ribbon", ".dp-dock [role=tablist]"):
        expect(view.locator(part)).to_be_in_viewport(ratio=0.99)
    lab.page.set_viewport_size({"width": 1440, "height": 900})


def test_figures_follow_the_dark_theme(lab):
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(lab.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    lab.page.wait_for_function(KERNEL_IS_IDLE)
    lab.run(SESSION + "session.run();")
    for figure in ("timeline_figure(session)", "candidates_figure(session.steps[0])"):
        chart = lab.run(f"pg.{figure}").locator(".js-plotly-plot")
        expect(chart.locator(".xtick text").first).to_be_attached()
        chart.scroll_into_view_if_needed()
        pixels = np.asarray(Image.open(io.BytesIO(chart.screenshot())).convert("L"))
        assert (pixels > 230).mean() < 0.02


def test_a_reload_keeps_an_unrun_edit_and_the_test_texts(lab):
    view = lab.run(SESSION + "widget = pg.Playground(session); widget")
    other = lab.run("pg.Playground(model, pg.Regex('z'), prompt='y')")
    lab.run("widget")  # This second view is not used, and must not overwrite the first's work.
    press(view, "Step")
    constraint_in(view).fill("124")
    view.locator(".dp-tests summary").click()
    view.get_by_role("textbox", name="Test text 1").fill("124")
    lab.reload()
    expect(constraint_in(view)).to_have_value("124")
    expect(view.locator(".dp-tests textarea")).to_have_value("124")
    expect(view.locator(TOKENS)).to_have_text(["1"])
    expect(constraint_in(other)).to_have_value("z")


@contextmanager
def opened_without_a_kernel(lab, path):
    """The notebook at `path`, in a window that has never seen it run.

    A script's error does not fail the test here, since JupyterLab's own code expects a kernel.
    """
    context = lab.page.context
    page = context.browser.new_page(storage_state=context.storage_state())
    page.set_default_timeout(PATIENCE_MS)
    page.goto(lab.page.url.split("/doc/")[0] + "/lab/workspaces/reader?reset")
    page.wait_for_function("() => window.jupyterapp?.restored.then(() => true)")
    preference = {"shouldStart": False, "canStart": False}
    Lab(page, path).command("docmanager:open", path=path.name, kernelPreference=preference)
    yield page
    page.close()


def test_with_no_kernel_a_saved_widget_shows_its_copy(lab):
    view = lab.run(SESSION + "session.run(); pg.Playground(session)")
    expect(view.locator(TOKENS)).to_have_text([*"123", "end"])
    saved = lab.path.with_name("saved.ipynb")
    saved.write_text(lab.save())
    with opened_without_a_kernel(lab, saved) as page:
        expect(page.locator(".dp-saved")).to_be_visible()
        expect(page.locator(SAVED_TOKENS)).to_have_text([*"123", "end"])
        expect(page.get_by_text(re.compile("model not found|Loading widget"))).to_be_hidden()


def test_a_lesson_shows_its_results_before_it_is_trusted_or_run(lab):
    lesson = shutil.copy(ROOT / "notebooks" / "3-valid-is-not-correct.ipynb", lab.path.parent)
    with opened_without_a_kernel(lab, Path(lesson)) as page:
        expect(page.locator(".dp-saved")).to_contain_text("Step 17, 99.2% pruned")
        expect(page.locator(".jp-OutputArea :is(img, .js-plotly-plot)").first).to_be_visible()


def test_a_restart_is_named_and_the_saved_notebook_shows_the_last_run(lab):
    view = lab.run(SESSION + "pg.Playground(session)")
    copy = view.locator(".dp-saved")
    press(view, "Play")
    expect(copy.locator(SAVED_TOKENS)).to_have_text([*"123", "end"])
    expect(copy).to_be_hidden()
    constraint_in(view).fill("typed")

    lab.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(view.locator(".dp-kernel")).to_contain_text("The kernel has restarted")
    press(view, "Step")
    expect(view.locator(".dp-run [role=alert]")).to_contain_text("The kernel has restarted")
    expect(constraint_in(view)).to_have_value("typed")

    assert lab.save().count("widget-view") == 1  # The loading of the model has left no widget.
    lab.reload()
    error = lab.page.get_by_text("model not found")
    expect(error).to_be_attached()
    expect(error).to_be_hidden()
    expect(copy).to_be_visible()
    expect(copy.locator(SAVED_TOKENS)).to_have_text([*"123", "end"])
