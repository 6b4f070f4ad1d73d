"""A busy server says so, on every route, and never that a request is bad."""

import json
import socket
from contextlib import ExitStack

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from benchmarks.served import SERVER_FUNCTION
from playground.core.errors import Busy
from playground.core.limits import limits
from playground.hosts.api.generation import Generation
from tests.servers import Stocked, ask, call, client_of, serving

GRAMMAR = 'start: "busy"'
ROUTES = {
    "/generate": {"prompt": "x"},
    "/v1/completions": {"prompt": "x"},
    "/v1/chat/completions": {"messages": [{"role": "user", "content": "x"}]},
    "/v1/responses": {"input": "x"},
}


@pytest.fixture(scope="module")
def address(small):
    with serving(Stocked(small)) as address:
        yield address


@pytest.fixture
def http(address):
    with client_of(address) as http:
        yield http


@pytest.fixture
def no_worker(monkeypatch):
    monkeypatch.setattr(limits, "workers", 0)
    monkeypatch.setattr(limits, "wait_seconds", 0.2)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_the_api_answers_503_when_no_worker_comes_free(http, no_worker, route, stream):
    body = ROUTES[route] | {"structured_outputs": {"grammar": GRAMMAR}, "stream": stream}
    answer = http.post(route, json=body)
    assert (answer.status_code, answer.json()["error"]["code"]) == (503, "busy")
    assert int(answer.headers["Retry-After"]) > 0


def test_a_stream_that_has_begun_ends_with_busy(http, monkeypatch):
    def crowded_out(*_):
        raise Busy("Not now.")

    monkeypatch.setattr(Generation, "step", crowded_out)
    answer = http.post("/v1/completions", json={"prompt": "x", "stream": True})
    error = json.loads(answer.text.splitlines()[0].removeprefix("data: "))["error"]
    assert (error["type"], error["code"]) == ("server_error", "busy")


def test_the_page_does_not_show_busy_in_the_editor(http, small, no_worker):
    constraint = {"kind": "lark", "source": GRAMMAR}
    setup = {"model": small.name, "prompt": "x", "constraint": constraint}
    for request in ({"action": "step"}, {"action": "query", "name": "check"}):
        problem = ask(http, setup=setup, **request)["problem"]
        assert (problem["place"], "is busy" in problem["message"]) == ("run", True)
    pasted = json.dumps({"prompt": "x", "structured_outputs": {"grammar": GRAMMAR}})
    assert call(http, "pasted", pasted).json()["status"] == 503


def test_gradios_client_is_told_that_it_is_busy(address, no_worker):
    client = Client(address, token=False, verbose=False, analytics_enabled=False)
    for name in ("/check", "/run"):
        with pytest.raises(AppError, match="is busy") as caught:
            client.predict(GRAMMAR, "busy", api_name=name)
        assert caught.value.title == "Busy"


def test_a_full_queue_is_429_and_says_when_to_try_again(http, monkeypatch):
    monkeypatch.setattr(limits, "queue_length", -1)
    prediction = {"data": ["a", "a", None], "fn_index": 1, "session_hash": "a"}
    for route, body in (ROUTES | {"/gradio_api/queue/join": prediction}).items():
        answer = http.post(route, json=body)
        assert (answer.status_code, "Retry-After" in answer.headers) == (429, True)
    assert call(http, "answer", "{}").json()["status"] == 429


def stalled_upload(address, route):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(address).port), timeout=60)
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{{"
    connection.sendall(head.encode())
    return connection


def test_stalled_uploads_take_no_place_in_the_queue(address, http, monkeypatch):
    monkeypatch.setattr(limits, "queue_length", 1)
    with ExitStack() as held:
        for _ in range(5):
            held.enter_context(stalled_upload(address, "/generate"))
        assert http.get("/v1/models").is_success  # By now the server has met them all.
        assert http.post("/generate", json={"prompt": "x", "regex": "y"}).json()["text"] == ["xy"]


@pytest.mark.parametrize("route", ["/generate", "/login", SERVER_FUNCTION])
def test_a_stalled_upload_is_ended(address, monkeypatch, route):
    monkeypatch.setattr(limits, "wait_seconds", 0.1)
    with stalled_upload(address, route) as connection, connection.makefile("rb") as answer:
        assert any(b"408" in line for line in iter(lambda: answer.readline(200), b""))
