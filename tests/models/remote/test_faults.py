"""Connecting, faults and the key, on the stand-in."""

import logging
import socket
import time
import traceback
from email.utils import formatdate

import pytest

import playground as pg
from playground.core.limits import limits
from playground.models.remote import connection
from tests.models.remote import stand_in
from tests.models.remote.stand_in import StandIn, edited, status

KEY = "sk-7f3a9c1e5b8d2046"
FAULTS = {
    "429": (status(429), "429"),
    "500": (status(500), "500: It is unwell"),
    "503": (status(503), "503"),
    "a dropped connection": (stand_in.drop, "dropped the connection"),
    "half a reply": (stand_in.cut_short, "dropped the connection"),
    "a time-out": (stand_in.hang, "did not answer within 0.3 s"),
    "no logprobs": (stand_in.no_logprobs, "no logprobs"),
    "no JSON": (stand_in.not_json, "not JSON"),
    "no choices": (stand_in.no_choices, "not a completion"),
}


def session_on(model):
    return pg.Session(model, pg.Regex("[^\n]{8}"), prompt="ab")


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_retried_then_told_and_the_run_goes_on(name, connect, tiny, monkeypatch):
    (server, model), (fault, message) = connect(), FAULTS[name]
    monkeypatch.setattr(limits, "remote_retries", 1)
    session = session_on(model)
    with monkeypatch.context() as patch:
        if name == "a time-out":
            patch.setattr(limits, "remote_timeout_seconds", 0.3)
        server.faults = [fault]
        first = session.step()
        assert first.partial.usage.requests == len(server.requests) >= 2

        server.faults, before = [fault] * 10, len(server.requests)
        with pytest.raises(pg.RunStopped, match=message):
            session.step()
        assert len(server.requests) - before == 2
        session.run()
    assert len(server.requests) - before <= 6
    assert (session.stop_reason, session.steps) == ("error", [first])
    assert message in session.outcome.message

    server.faults = []
    assert session.run() == session_on(tiny).run()
    assert session.usage.requests == len(server.requests)


def test_retry_after_is_obeyed_within_the_limit_of_patience(connect, monkeypatch):
    server, model = connect()
    pauses = []
    monkeypatch.setattr(connection, "sleep", pauses.append)
    date = formatdate(time.time() + 20, usegmt=True)
    server.faults = [status(429, Retry_After="7"), status(503, Retry_After=date)]
    session = session_on(model)
    session.step()
    assert pauses == [7, pytest.approx(15, abs=5)]
    server.faults = [status(429, Retry_After="3600")]
    with pytest.raises(pg.RunStopped, match="asks for a pause of 3,600 s"):
        session.step()
    assert len(pauses) == 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (status(400), "400: It is unwell"),
        (status(307, Location="/elsewhere"), "redirect"),
        (edited(lambda c: c["logprobs"].update(top_logprobs=[{"token_id:1": 9}])), "logarithms"),
    ],
)
def test_what_another_try_cannot_mend_is_not_retried(fault, message, connect):
    server, model = connect()
    server.faults = [fault]
    with pytest.raises(pg.RunStopped, match=message):
        session_on(model).step()
    assert len(server.requests) == 1


def test_a_server_that_is_not_there_is_a_message(weights):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # It is ours, and does not listen.
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(pg.ModelError, match="cannot be reached"):
            pg.load_model(weights.folder, base_url=address)


@pytest.mark.parametrize(
    "options",
    [{}, {"detokenizes": False}, {"takes_ids": False, "gives_ids": False, "detokenizes": False}],
)
def test_another_tokenizer_is_refused_at_connection(options, weights, gpt2):
    with StandIn(weights, **options) as server, pytest.raises(pg.ModelError) as caught:
        pg.load_model("served", base_url=server.url, tokenizer=gpt2.name)
    assert "is not the server's" in str(caught.value)


def test_a_wrong_name_or_argument_says_what_to_give(weights):
    with StandIn(weights) as server:
        with pytest.raises(pg.ModelError, match="It serves served"):
            pg.load_model(weights.folder, base_url=server.url)
        with pytest.raises(pg.ModelError, match="takes no device"):
            pg.load_model("served", base_url=server.url, dtype="float16")
        with pytest.raises(pg.ModelError, match="cannot hold a password") as caught:
            pg.load_model("served", base_url=server.url.replace("//", f"//me:{KEY}@"))
    assert KEY not in str(caught.value)
    with pytest.raises(pg.ModelError, match="not an http or https URL"):
        pg.load_model("served", base_url="a server")
    with pytest.raises(pg.ModelError, match="base_url="):
        pg.load_model(weights.folder, tokenizer=weights.folder)


def test_the_key_is_sent_and_reaches_nothing_else(connect, monkeypatch, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server, model = connect(key=KEY)
    assert set(server.authorizations) == {f"Bearer {KEY}"}
    session = session_on(model)
    session.step()
    echo = {"error": {"message": f"{KEY} is over its quota, and so is {KEY[:12]}…"}}
    server.faults = [lambda handler: handler.reply(500, echo, {"X-Key": KEY}, KEY)] * 4
    with pytest.raises(pg.RunStopped, match="over its quota") as caught:
        session.step()
    session.save(tmp_path / "run.json")
    shown = [(tmp_path / "run.json").read_text(), session._repr_html_(), repr(model)]
    shown += [
        *traceback.format_exception(caught.value),
        pg.code_for(session.trace, "playground").text,
    ]
    assert [text for text in [*shown, caplog.text] if KEY[:10] in text] == []
    assert [text for text in shown if server.url in text] == []


def test_a_missing_key_names_its_variable(connect):
    with pytest.raises(pg.ModelError, match="OPENAI_API_KEY"):
        connect(key=KEY)
