import argparse
import os
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import requires
from pathlib import Path
from unittest.mock import Mock

import httpx
import pytest
import yaml
from packaging.requirements import Requirement
from starlette.testclient import TestClient

from benchmarks.served import SERVER_FUNCTION, server_call
from playground.core.errors import InputError
from playground.hosts.cli import build_demo, main, serve
from tests.servers import ask, client_of, eventually, free_port

APP = Path(__file__).parents[3] / "app.py"


def load_the_page(client):
    """The model is still loading when this returns."""
    assert "Decoding Playground" in client.get("/").text


def begin_a_stream(client):
    body = {"prompt": "a", "guided_regex": "x{4000}", "max_tokens": 4000, "stream": True}
    lines = client.send(client.build_request("POST", "/v1/completions", json=body), stream=True)
    chunks = lines.iter_lines()
    assert next(chunks).startswith("data: ")
    return chunks


@pytest.mark.parametrize("use", [load_the_page, begin_a_stream])
def test_the_app_serves_on_loopback_and_ctrl_c_stops_it_cleanly(small, use):
    command = [sys.executable, APP, "--port", "0", "--model", small.name]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as app:
        try:
            address = app.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with client_of(address) as client:
                _held_open = use(client)
                app.send_signal(signal.SIGINT)
                said = app.communicate(timeout=60)[1].splitlines()
            assert [line for line in said if line and "Loading weights" not in line] == []
            assert app.returncode == 0
        finally:
            app.kill()


def test_a_port_in_use_gets_a_plain_message(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit):
        main(["--port", str(taken.getsockname()[1])])
    assert "Cannot listen" in capsys.readouterr().err


def test_the_page_needs_no_torch_to_appear():
    code = "import sys, playground.hosts.cli, playground.hosts.page.app"
    code += "; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_callback_is_registered_by_name_or_refused_plainly(tmp_path, capsys):
    (tmp_path / "registry.py").write_text("def isbn(state):\n    return '1'\n")
    parser = argparse.ArgumentParser()
    serve.configure(parser)
    options = parser.parse_args(["--callback", f"{tmp_path / 'registry.py'}:isbn"])
    assert dict(options.callback)["isbn"](None) == "1"
    with pytest.raises(SystemExit):
        main(["--callback", "json:nothing"])
    assert "json has no function called 'nothing'" in capsys.readouterr().err


@pytest.fixture
def tunnels(monkeypatch):
    """No tunnel is opened. The list holds the address that each one would have led to."""
    opened = []

    def setup_tunnel(local_host, local_port, *_, **__):
        opened.append((local_host, local_port))
        return "http://name.gradio.live"

    monkeypatch.setattr("gradio.networking.setup_tunnel", setup_tunnel)
    return opened


@pytest.fixture
def served(monkeypatch, small, tunnels):
    """Runs the command up to where it would serve, and returns a client of its app, in process."""

    def served(*arguments, host="localhost"):
        apps = []
        monkeypatch.setattr(
            "uvicorn.Server.run", lambda server, **_: apps.append(server.config.app)
        )
        monkeypatch.setattr("gradio.context.Context.id", 0)
        with pytest.raises(SystemExit, match="0"):
            main(["--host", "127.0.0.1", "--port", "0", "--model", small.name, *arguments])
        return TestClient(apps[0], f"http://{host}")

    return served


def test_a_shared_link_is_printed_and_is_the_only_new_name(served, tunnels, capsys):
    http = served("--share", host="name.gradio.live")
    local, public, warning = capsys.readouterr().out.splitlines()
    assert tunnels == [("127.0.0.1", int(local.rpartition(":")[2]))]
    assert public.endswith(" https://name.gradio.live")
    assert "--password" in warning
    assert http.get("/").headers["content-security-policy"] == "frame-ancestors 'self'"
    assert http.get("/", headers={"Host": "other.gradio.live"}).status_code == 403


@pytest.mark.parametrize(
    "way", ["", "--share", "--root-path=/a", "--allow-frame=https://a.example", "a Space"]
)
def test_only_a_private_server_loads_any_model_that_is_named(served, monkeypatch, way):
    if way == "a Space":
        monkeypatch.setenv("SPACE_ID", "owner/name")
    http = served(way) if way.startswith("-") else served()
    assert ask(http, action="open")["choices"]["any_model"] is (way == "")


def test_a_tunnel_that_fails_gets_a_plain_message(monkeypatch, capsys):
    monkeypatch.setattr("gradio.networking.setup_tunnel", Mock(side_effect=OSError("no route")))
    with pytest.raises(SystemExit, match="2"):
        main(["--share", "--no-model", "--port", "0"])
    assert "The public link cannot be opened: no route" in capsys.readouterr().err


@pytest.mark.parametrize(
    "option",
    [
        "--allow-frame=*",
        "--allow-frame=example.edu",
        "--allow-frame=https://a.example; script-src *",
        "--root-path=https://a.example/b",
        "--root-path=/a/../b",
    ],
)
def test_an_origin_or_a_path_that_is_none_is_refused(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([option])
    assert ", such as " in capsys.readouterr().err.splitlines()[-1]


def test_the_imported_demo_keeps_its_guards_under_gradios_launch(tunnels, monkeypatch):
    monkeypatch.setenv("DECODING_PLAYGROUND_PASSWORD", "secret")
    monkeypatch.setattr("gradio.context.Context.id", 0)
    demo = runpy.run_path(str(APP))["demo"]
    _, address, _ = demo.launch(server_port=free_port(), share=True, prevent_thread_lock=True)
    try:
        with client_of(address, headers={"Host": "name.gradio.live"}) as http:
            assert http.get("/config").status_code == 401
            assert http.get("/gradio_api/startup-events").status_code == 401
            http.auth = ("anyone", "secret")
            assert ask(http, action="open")["choices"]["any_model"] is False
            assert http.get("/v1/models").status_code == 200
            assert http.post("/gradio_api/upload", files={"files": b"x"}).status_code == 404
    finally:
        demo.close()


@pytest.mark.parametrize("login", [{"auth": ("a", "b")}, {"auth_dependency": lambda _: "a"}])
def test_gradios_own_login_is_refused_since_it_would_leave_the_api_open(login):
    with pytest.raises(InputError, match="DECODING_PLAYGROUND_PASSWORD"):
        build_demo().launch(server_port=free_port(), prevent_thread_lock=True, **login)


def test_a_root_path_given_to_launch_holds_for_the_page_and_the_api():
    demo = build_demo()
    _, address, _ = demo.launch(server_port=free_port(), root_path="/a/", prevent_thread_lock=True)
    try:
        with client_of(address) as http:
            assert http.get("/a/v1/models").status_code == 200
            assert http.get("/a/config").json()["root"] == f"{address}a"
            assert http.get("/a").headers["location"] == "/a/"
    finally:
        demo.close()


def test_gradio_reloads_the_page_and_the_api_after_an_edit(small, tmp_path):
    shutil.copy(APP, tmp_path)
    shutil.copytree(APP.with_name("playground"), tmp_path / "playground")
    port = free_port()
    command = [Path(sys.executable).with_name("gradio"), "app.py", "--"]
    command += ["--port", str(port), "--model", small.name]
    edited = tmp_path / "playground/hosts/api/routes.py"

    def owner():
        with suppress(httpx.TransportError):
            return http.get("/v1/models").json()["data"][0]["owned_by"]

    def has_reloaded():
        """The watcher may not have looked at the file yet, so it is touched until it has."""
        if owner() == "edited":
            return True
        edited.touch()
        time.sleep(1)

    with (
        subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as gradio,
        client_of(f"http://127.0.0.1:{port}") as http,
    ):
        try:
            eventually(owner)
            edited.write_text(edited.read_text().replace(': "playground"}', ': "edited"}'))
            eventually(has_reloaded)
            assert http.post("/generate", json={"prompt": "x", "regex": "y"}).json()["text"] == [
                "xy"
            ]
            [page] = [c for c in http.get("/config").json()["components"] if c["type"] == "html"]
            opening = server_call("answer", "a", '{"action": "open"}', page["id"])
            assert "first_example" in http.post(SERVER_FUNCTION, json=opening).json()["result"]
        finally:
            os.killpg(gradio.pid, signal.SIGKILL)


def test_the_readme_and_the_requirements_describe_a_space(monkeypatch):
    card = yaml.safe_load(APP.with_name("README.md").read_text("utf-8").split("---\n")[1])
    lines = APP.with_name("requirements.txt").read_text("utf-8").splitlines()
    ours = {r.name: r.specifier for r in (Requirement(line) for line in lines if line[0] != "#")}
    assert (card["sdk"], card["app_file"]) == ("gradio", APP.name)
    assert f"=={card['sdk_version']}" == ours["gradio"]
    # A Space installs Gradio with the extra "mcp", which caps pydantic, in the same pip command.
    [capped] = [Requirement(r) for r in requires("gradio") if re.match("pydantic.*mcp", r)]
    assert any(bound.version in ours["pydantic"] for bound in capped.specifier)

    monkeypatch.setenv("SPACE_ID", "owner/name")
    parser = argparse.ArgumentParser()
    serve.configure(parser)
    assert (parser.get_default("host"), parser.get_default("port")) == ("0.0.0.0", 7860)
