"""`/run` and `/check`, through the real `gradio_client`."""

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError, AuthenticationError

import playground as pg
from playground.core.limits import limits
from playground.hosts.server.access import AccessPolicy
from tests.servers import Stocked, client_of, serving


@pytest.fixture(scope="module")
def address(small):
    with serving(Stocked(small, engine="outlines"), AccessPolicy(password="pä ss")) as address:
        yield address


@pytest.fixture
def connect(address, monkeypatch):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    quiet = {"token": False, "verbose": False, "analytics_enabled": False}
    return lambda **options: Client(address, **quiet, **options)


@pytest.fixture
def client(connect):
    return connect(auth=("anyone", "pä ss"))


def test_run_gives_the_librarys_own_run(client, small):
    messages = [{"role": "user", "content": "Hi"}]
    session = pg.Session(small, pg.Regex("[a-z]{5}"), messages=messages, temperature=1.0, seed=3)
    session.run()
    run = client.predict("[a-z]{5}", "Hi", chat=True, temperature=1, seed=3, api_name="/run")
    assert (run["text"], run["valid"]) == (session.text, True)
    assert [step["token_id"] for step in run["steps"]] == list(session.token_ids)
    masses = [step.pruned_mass for step in session.steps]
    assert [step["pruned_mass"] for step in run["steps"]] == pytest.approx(masses, abs=1e-5)

    cut = client.predict("x{9}", "Hi", max_tokens=2, api_name="/run")
    assert (cut["text"], cut["valid"]) == ("xx", False)


def test_run_says_what_was_assumed(client):
    notes = client.predict("[[:digit:]]", "x", api_name="/run")["notes"]
    assert "read as a regex" in notes[0]
    assert "POSIX class" in notes[1]


def test_check_says_where_a_text_fails(client):
    assert client.predict('{"type": "integer"}', "12", api_name="/check")["ok"]
    verdict = client.predict("[A-Z]{3}[0-9]{3}", "BIO43x", api_name="/check")
    assert (verdict["status"], verdict["position"], verdict["kind"]) == ("rejected", 5, "regex")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"constraint": "(", "kind": "regex"}, "line 1"),
        ({"kind": "poem"}, "no kind 'poem'"),
        ({"prompt": 3}, "prompt must be a text"),
        ({"max_tokens": limits.tokens + 1}, "the limit `tokens`"),
        ({"max_tokens": 0.5}, "max_tokens must be"),
        ({"max_tokens": True}, "max_tokens must be"),
        ({"chat": "false"}, "chat must be"),
        ({"constraint": 'start: "(" start ")" | "a"'}, "outlines cannot take a grammar"),
        ({"temperature": "hot"}, "(?i)temperature"),
        ({"seed": 0.5}, "(?i)seed"),
    ],
    ids=str,
)
def test_a_bad_argument_is_named(client, arguments, message):
    with pytest.raises(AppError, match=message):
        client.predict(**{"constraint": "a", "prompt": "x"} | arguments, api_name="/run")


def test_the_endpoints_need_the_password(connect, address):
    for options in ({}, {"auth": ("anyone", "wrong")}):
        with pytest.raises(AuthenticationError):
            connect(**options)
    prediction = {"data": ["a", "a", None], "fn_index": 1, "session_hash": "a"}
    with client_of(address, cookies={"decoding-playground": "guess"}) as http:
        assert http.post("/gradio_api/queue/join", json=prediction).status_code == 401
        assert http.get("/gradio_api/startup-events").status_code == 401
