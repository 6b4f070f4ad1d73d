"""The wheel, installed in a new environment outside the checkout.

That environment borrows its dependencies from this one. So they are checked by comparing what the
source imports with what is declared. `hosts/page/test_installed.py` installs from a git URL.
"""

import ast
import json
import re
import signal
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import httpx
import pytest

from tests.installing import ENVIRONMENT, ROOT, copy_source, files_in, install, run
from tests.servers import ask, call, client_of, free_port

USED_THROUGH_OTHERS = {"accelerate"}  # transformers needs it for a device map.
OPTIONAL = {"xgrammar", "lmformatenforcer", "anthropic", "openai", "google"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = copy_source(tmp_path_factory.mktemp("source"))
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    [built] = (source / "dist").iterdir()
    return built


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("home"))


def test_the_wheel_holds_every_file_of_the_package_and_no_other(wheel):
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert names == {f"playground/{name}" for name in files_in(ROOT / "playground")}


def test_the_installed_command_serves_the_page_with_its_examples(home):
    command = [home / "bin/decoding-playground", "--no-model", "--port", "0"]
    with subprocess.Popen(command, cwd=home, env=ENVIRONMENT, stdout=subprocess.PIPE) as app:
        try:
            address = app.stdout.readline().split()[-1].decode()
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert "Decoding Playground" in client.get("/").text
                assert "dp-ribbon" in call(client, "renderer").json()["result"]["files"]["markup"]
                assert "plotly.js" in call(client, "plotly").json()["result"]
                opened = ask(client, action="open")
                examples = {example["name"]: example for example in opened["choices"]["examples"]}
                assert ask(client, action="step", setup=examples["bound"]["setup"])["run"]["steps"]
            app.send_signal(signal.SIGINT)
            assert app.wait(60) == 0
        finally:
            app.kill()


def test_the_installed_widget_has_its_renderer(home, tiny):
    script = f"""
import json, playground as pg
widget = pg.Playground(pg.load_model({tiny.name!r}), pg.Grammar('start: "ab"'), prompt="a")
widget.session.run()
widget.send = lambda message: print(json.dumps([pg.__file__, widget.session.text, message["text"]]))
widget._channel.receive(widget, {{"id": 1, "asset": "renderer"}}, [])
"""
    where, text, renderer = json.loads(run(home / "bin/python", "-c", script, cwd=home))
    assert Path(where).is_relative_to(home)
    assert text == "ab"
    assert "panels/constraint.js" in json.loads(renderer)["modules"]


def test_the_installed_component_runs_in_another_gradio_app(home, tiny):
    script = f"""
import gradio as gr, playground as pg
with gr.Blocks(analytics_enabled=False) as demo:
    pg.GradioPlayground(pg.load_model({tiny.name!r}), pg.Regex("x"), prompt="a")
print(pg.__file__, demo.launch(prevent_thread_lock=True, quiet=True)[1], flush=True)
demo.block_thread()
"""
    command = [home / "bin/python", "-c", script]
    environment = ENVIRONMENT | {"GRADIO_SERVER_PORT": str(free_port())}
    with subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE) as app:
        try:
            where, address = app.stdout.readline().decode().split()
            assert Path(where).is_relative_to(home)
            with client_of(address) as client:
                renderer = call(client, "renderer").json()["result"]
                assert "panels/constraint.js" in renderer["files"]["modules"]
                setup = ask(client, action="open")["restored"]
                assert ask(client, action="step", setup=setup)["run"]["text"] == "x"
        finally:
            app.kill()
    assert list(Path(where).parent.rglob("*.pyi")) == []


def test_the_dependencies_are_what_the_source_imports():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    modules = set()
    for path in (ROOT / "playground").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
                modules |= {name.partition(".")[0] for name in names}
    modules -= {"playground", *sys.stdlib_module_names, *OPTIONAL}
    distributions = packages_distributions()
    distributions.setdefault("outlines", ["outlines"])  # Python 3.14 lacks it.
    imported = {plain(distributions[module][0]) for module in modules}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert set(map(plain, declared["dependencies"])) == imported | USED_THROUGH_OTHERS
