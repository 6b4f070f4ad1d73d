"""`/generate` and `/v1/completions`, against the library and plain transformers."""

import json
import re
from pathlib import Path

import jsonschema
import lark
import pytest
import torch

import playground as pg
from playground.core.limits import limits

_LINES = (Path(__file__).parents[2] / "data/constraints.jsonl").read_text("utf-8").splitlines()
CASES = {case["id"]: case["source"] for case in map(json.loads, _LINES)}
WIDE = "[äöü€😀]{6}"


@pytest.fixture
def generate(http, small):
    def generate(**fields):
        response = http.post("/generate", json={"model": small.name, "prompt": "x"} | fields)
        assert response.status_code == 200, response.text
        return response.json()

    return generate


@pytest.fixture
def complete(client, small):
    def complete(regex, prompt="x", extra=(), **fields):
        extra = {"guided_regex": regex, **dict(extra)}
        return client.completions.create(
            model=small.name, prompt=prompt, extra_body=extra, **{"seed": 1} | fields
        )

    return complete


def test_two_languages_come_after_the_prompt(http):
    prompt = "The best language for type-safe systems programming is "
    body = {"prompt": prompt, "regex": CASES["languages"], "max_tokens": 10, "n": 2}
    texts = http.post("/generate", json=body).json()["text"]
    assert len(texts) == 2
    assert all(re.fullmatch(re.escape(prompt) + CASES["languages"], text) for text in texts)


def test_a_schema_with_no_max_tokens_runs_to_its_end(http):
    prompt = "A person's name and age, as JSON:\n"
    body = {"prompt": prompt, "schema": CASES["person"], "temperature": 0}
    answer = http.post("/generate", json=body).json()
    jsonschema.validate(json.loads(answer["text"][0].removeprefix(prompt)), CASES["person"])
    assert answer["playground"]["runs"][0]["valid"] is True


def test_with_no_max_tokens_only_the_servers_limit_cuts_a_run(complete, monkeypatch):
    assert len(complete("[c-z]{300}").choices[0].text) == 300
    monkeypatch.setattr(limits, "tokens", 5)
    (choice,) = complete("[c-z]{300}").choices
    assert (len(choice.text), choice.finish_reason) == (5, "length")
    answer = complete("[c-z]{300}", n=2)
    assert [(len(c.text), c.finish_reason) for c in answer.choices] == [(3, "length")] * 2
    assert "`tokens`" in answer.playground["notes"][-1]


@pytest.mark.parametrize("at_once", [32, 2])
def test_a_batch_gives_what_its_sequences_give_alone(generate, small, monkeypatch, at_once):
    monkeypatch.setattr(limits, "running_sequences", at_once)
    regex, sampling = "a[a-z]{2,9}|[0-9]{3,12}", {"temperature": 0.9, "top_k": 20, "top_p": 0.95}
    answer = generate(regex=regex, n=5, seed=7, **sampling)
    alone = [
        pg.Session(small, pg.Regex(regex), prompt="x", seed=7 + i, **sampling) for i in range(5)
    ]
    assert answer["text"] == ["x" + session.run() for session in alone]
    assert len(set(answer["text"])) == 5


def test_without_a_seed_one_is_drawn_and_reported(generate):
    first, second = (generate(regex="[a-z]{20}") for _ in range(2))
    assert first["text"] != second["text"]
    again = generate(regex="[a-z]{20}", seed=first["playground"]["runs"][0]["seed"])
    assert again["text"] == first["text"]


LARK = 'start: "(" start ")" | "n"'


@pytest.mark.parametrize("place", ["plain", "guided", "structured_outputs"])
@pytest.mark.parametrize(
    ("kind", "value", "accepts"),
    [
        ("regex", r"\d\d", lambda text: re.fullmatch(r"\d\d", text)),
        ("choice", [" a", "b "], lambda text: text in (" a", "b ")),
        ("json", {"enum": [10, "x"]}, lambda text: json.loads(text) in (10, "x")),
        ("json", '{"type": "boolean"}', lambda text: text in ("true", "false")),
        ("grammar", 'root ::= "n" [0-9]', lambda text: re.fullmatch("n[0-9]", text)),
        ("grammar", LARK, lambda text: lark.Lark(LARK).parse(text)),
    ],
)
def test_each_field_constrains(generate, place, kind, value, accepts):
    fields = {
        "plain": {kind.replace("json", "schema"): value},
        "guided": {f"guided_{kind}": value},
        "structured_outputs": {"structured_outputs": {kind: value}},
    }[place]
    assert accepts(generate(seed=0, **fields)["text"][0][1:])


def test_generate_streams_all_the_text_so_far(http, generate, small):
    body = {"model": small.name, "prompt": "x", "regex": WIDE, "seed": 3, "n": 2}
    lines = [
        json.loads(x) for x in http.post("/generate", json=body | {"stream": True}).iter_lines()
    ]
    whole = generate(**body)["text"]
    assert lines[-1]["text"] == whole
    assert all(w.startswith(t) for line in lines for w, t in zip(whole, line["text"], strict=True))
    assert "#request=" in lines[-1]["playground"]["link"]


@pytest.mark.parametrize("max_tokens", [None, 4, 5])
def test_a_stream_never_splits_a_character(complete, max_tokens):
    pieces = [c.choices[0].text for c in complete(WIDE, max_tokens=max_tokens, stream=True)]
    assert "" in pieces[:-1]  # The tokens are single bytes.
    assert "".join(pieces) == complete(WIDE, max_tokens=max_tokens).choices[0].text
    assert re.fullmatch("[äöü€😀]+", "".join(pieces))


@pytest.mark.parametrize(
    ("stop", "kept"),
    [
        ("END", "1 EN é"),
        (["zz", "é"], "1 EN "),
        (["EN éEND", "éE"], "1 EN "),
        ("1", ""),
        ("2!", None),
    ],
)
def test_a_stop_string_is_never_sent(complete, stop, kept):
    text = "1 EN éEND 2"
    whole = complete(text, stop=stop, logprobs=0).choices[0]
    assert (whole.text, whole.finish_reason) == (text if kept is None else kept, "stop")
    assert len(whole.logprobs.tokens) == len(whole.text.encode())
    assert "".join(c.choices[0].text for c in complete(text, stop=stop, stream=True)) == whole.text


def test_a_text_cut_at_a_stop_string_is_judged_as_it_is_sent(complete):
    cut = complete("no;", stop=";")
    assert cut.playground["runs"][0]["valid"] is False
    kept = complete("no;", stop=";", extra={"include_stop_str_in_output": True})
    assert (kept.choices[0].text, kept.playground["runs"][0]["valid"]) == ("no;", True)


def test_a_stream_holds_back_what_backtracking_may_take_away(client, small):
    items = {"type": "string", "pattern": "^[abc]$", "maxLength": 1}
    schema = {"type": "array", "items": items, "minItems": 3, "maxItems": 3, "uniqueItems": True}
    fields = {"model": small.name, "prompt": "x", "seed": 0, "n": 8}
    fields["extra_body"] = {"guided_json": schema, "whitespace": "compact", "figures": True}
    texts = [""] * 8
    for chunk in client.completions.create(stream=True, **fields):
        texts[chunk.choices[0].index] += chunk.choices[0].text
    constraint = pg.JsonSchema(schema, "compact")
    alone = [pg.Session(small, constraint, prompt="x", temperature=1, seed=i) for i in range(8)]
    assert texts == [session.run() for session in alone]
    assert any(step.backtracks for session in alone for step in session.steps)


@pytest.mark.parametrize("count", [2, 20])
def test_logprobs_are_the_raw_models(complete, small, count):
    choice = complete("[c-z]{4}", logprobs=count, temperature=0.5).choices[0]
    ids = small.tokenizer.encode("x" + choice.text)
    with torch.no_grad():
        rows = small.network(torch.tensor([ids])).logits[0, :-1].log_softmax(1)
    expected = [float(row[token]) for row, token in zip(rows, ids[1:], strict=True)]
    assert choice.logprobs.token_logprobs == pytest.approx(expected, abs=1e-4)
    assert (choice.logprobs.tokens, choice.logprobs.text_offset) == (
        list(choice.text),
        [0, 1, 2, 3],
    )
    for row, top in zip(rows, choice.logprobs.top_logprobs, strict=True):
        assert list(top.values())[:count] == pytest.approx(
            row.topk(count).values.tolist(), abs=1e-4
        )


def test_several_prompts_are_numbered_echoed_and_counted(complete):
    answer = complete("[0-9]{2}", prompt=["x", "yyy"], n=2, echo=True)
    assert [(c.index, c.text[:-2]) for c in answer.choices] == list(
        enumerate(["x"] * 2 + ["yyy"] * 2)
    )
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (4, 12)


def test_the_figures_and_the_linked_run_are_the_librarys(generate, http, small, tmp_path):
    run = generate(regex="[a-z]{4}", seed=2, n=2, figures=True)["playground"]["runs"][1]
    session = pg.Session(small, pg.Regex("[a-z]{4}"), prompt="x", temperature=1, seed=3)
    session.run()
    for figures, step in zip(run["steps"], session.steps, strict=True):
        assert (figures["token_id"], figures["allowed_count"]) == (
            step.token_id,
            step.allowed_count,
        )
        assert figures["pruned_mass"] == pytest.approx(step.pruned_mass, abs=1e-5)
    saved = http.get("/playground/runs/" + run["link"].partition("#request=")[2])
    (tmp_path / "run.json").write_bytes(saved.content)
    assert pg.load_trace(tmp_path / "run.json").text == session.text


def test_old_links_make_room_for_new_ones(generate, http, monkeypatch):
    monkeypatch.setattr(limits, "linked_bytes", 20_000)
    links = [generate(regex="[c-z]{5}")["playground"]["link"] for _ in range(20)]
    keys = [link.partition("#request=")[2] for link in links]
    kept = [http.get(f"/playground/runs/{key}").status_code for key in keys]
    assert kept == sorted(kept, reverse=True)
    assert (kept[0], kept[-2]) == (404, 200)


def test_the_newest_link_works_however_large_its_run(generate, http, monkeypatch):
    monkeypatch.setattr(limits, "linked_bytes", 1)
    links = [generate(regex="[c-z]{5}")["playground"]["link"] for _ in range(2)]
    keys = [link.partition("#request=")[2] for link in links]
    assert [http.get(f"/playground/runs/{key}").status_code for key in keys] == [404, 200]


@pytest.mark.parametrize("switch", ["jump_forward", "drafts"])
def test_the_speed_switches_reach_the_session(generate, small, switch, monkeypatch):
    execute, passes = small.runner.execute, []
    monkeypatch.setattr(small.runner, "execute", lambda batch: passes.append(1) or execute(batch))
    text = "one two three four"
    answer = generate(prompt=f"{text} {text} ", regex=text, temperature=0, **{switch: True})
    assert answer["text"][0].endswith(text)
    assert 0 < len(passes) < len(text) / 2


def test_a_marked_prefix_is_reused_and_changes_nothing(complete, small):
    prefix = "A preamble that only this test has. " * 4
    answers = [
        complete("[a-z]{6}", prompt=prefix + question, extra={"prefix_stop": len(prefix)})
        for question in ("one", "two")
    ]
    cached = [answer.usage.prompt_tokens_details.cached_tokens for answer in answers]
    assert cached == [0, len(small.tokenizer.encode(prefix))]
    fresh = pg.load_model(small.name, "cpu")
    alone = pg.Session(fresh, pg.Regex("[a-z]{6}"), prompt=prefix + "two", temperature=1, seed=1)
    assert answers[1].choices[0].text == alone.run()
