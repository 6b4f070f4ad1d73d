import argparse
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from playground.hosts.cli import main, serve
from tests.servers import client_of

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
