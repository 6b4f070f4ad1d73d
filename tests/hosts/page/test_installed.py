"""The page, the component and the widget, installed from a git URL, outside the checkout."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.hosts.page.screen import Screen
from tests.hosts.page.test_component import Component
from tests.hosts.page.test_jupyterlab import TOKENS, jupyter_lab, press
from tests.installing import ENVIRONMENT, ROOT, copy_source, files_in, install, run
from tests.servers import free_port


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    source = copy_source(tmp_path_factory.mktemp("repository"))
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    run("git", "init", cwd=source)
    run("git", "add", "--all", cwd=source)
    run("git", *author, "commit", "--no-gpg-sign", "--no-verify", "--message=All", cwd=source)
    url = f"git+file://localhost{source}"  # Older versions of pip insist on a host.
    return install(f"decoding-playground @ {url}", tmp_path_factory.mktemp("home"))


@contextmanager
def started(home, *command):
    """Yields the last word of the first line that it prints, which is its address."""
    environment = ENVIRONMENT | {"GRADIO_SERVER_PORT": str(free_port()), "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE) as app:
        try:
            yield app.stdout.readline().split()[-1].decode()
        finally:
            app.kill()


def test_it_holds_the_same_files_as_the_wheel(home):
    """`tests/test_install.py` holds the wheel to the same list."""
    [installed] = home.glob("lib/*/site-packages/playground")
    assert files_in(installed) == files_in(ROOT / "playground")


def test_the_page_runs_a_model(context, home, small):
    with started(
        home, home / "bin/decoding-playground", "--model", small.name, "--port", "0"
    ) as at:
        screen = Screen.open(context, at).settle()
        screen.write("Regex", "xy")
        screen.press("Play")
        expect(screen.status).to_contain_text("✓ valid")
        assert screen.saved_run().text == "xy"
        screen.page.close()


def test_the_component_runs_in_another_gradio_app(context, home, small):
    script = f"""
import gradio as gr, playground as pg
assert pg.__file__.startswith({str(home)!r})
with gr.Blocks(analytics_enabled=False) as demo:
    pg.GradioPlayground(pg.load_model({small.name!r}), pg.Regex("xy"), prompt="a", elem_id="ours")
print(demo.launch(prevent_thread_lock=True, quiet=True)[1], flush=True)
demo.block_thread()
"""
    with started(home, home / "bin/python", "-c", script) as address:
        page = context.new_page()
        page.goto(address)
        component = Component(page, "ours").settle()
        component.press("Step", "Step")
        expect(component.tokens).to_have_text(["x", "y"])
        page.close()
    assert list(home.glob("lib/*/site-packages/playground/**/*.pyi")) == []


def test_the_widget_runs_in_jupyterlab(context, home, small, tmp_path):
    kernel = tmp_path / "home/kernels/installed/kernel.json"
    kernel.parent.mkdir(parents=True)
    command = [str(home / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    about = {"display_name": "Installed", "language": "python", "env": {"PYTHONPATH": ""}}
    kernel.write_text(json.dumps({"argv": command, **about}))
    with jupyter_lab(context, tmp_path, kernel="installed") as lab:
        where = lab.run("import playground as pg; print(pg.__file__)")
        expect(where).to_contain_text("playground")
        assert Path(where.inner_text().strip()).is_relative_to(home)
        view = lab.run(f"pg.Playground(pg.load_model({small.name!r}), pg.Regex('xy'), prompt='a')")
        press(view, "Step")
        expect(view.locator(TOKENS)).to_have_text(["x"])
        view.get_by_role("tab", name="Timeline").click()
        expect(view.locator(".dp-timeline")).to_have_attribute("data-steps", "1")
