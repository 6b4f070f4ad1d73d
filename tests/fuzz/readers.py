"""The readers of logs, requests, studies and model files, with whole inputs to damage."""

import io
import json
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import openpyxl

import playground as pg
from playground.analysis.audit.log_audit import audit_job, exchanges_of
from playground.analysis.audit.measure import Instruments
from playground.analysis.importance import run_to_completion
from playground.analysis.studies.rows import read_rows
from playground.core.vocabulary import BYTE_VOCABULARY
from playground.hosts.api import protocol
from playground.hosts.api.fields import read_fields, read_object
from playground.hosts.api.generation import Generation
from playground.hosts.api.responses_request import ResponsesRequest
from playground.hosts.page.pasted import read_pasted_request
from playground.inspector.views import log as log_views
from playground.inspector.views.studies import study_tables
from tests.analysis.audit import test_shapes as shapes
from tests.analysis.audit.logs import MESSAGES, PERSON, answering, asking
from tests.fuzz.mutations import damaged_bytes
from tests.models.remote import llama
from tests.oracles import DATA
from tests.servers import Stocked
from tests.tiny import CHAT_TEMPLATE, save_tiny

_SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(_SCRATCH.name)


@cache
def _model():
    folder = save_tiny(FOLDER / "tiny", vocab_size=258, max_position_embeddings=4096)
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    return pg.load_model(folder, device="cpu")


def _as_lines(text):
    """A JSON list becomes a line for each item, so that a file of lines is damaged as a tree."""
    items = json.loads(text) if _is_json(text) else None
    return "".join(json.dumps(item) + "\n" for item in items) if isinstance(items, list) else text


def _is_json(text):
    with suppress(ValueError, RecursionError):
        return json.loads(text) is not None


def log(text):
    """All that the page shows of a log. Some are read with a tokenizer, and some with a model."""
    vocabulary = BYTE_VOCABULARY if len(text) % 2 else None
    given = Instruments.of(_model() if len(text) % 8 == 0 else None, vocabulary)
    audit = run_to_completion(audit_job(exchanges_of({"log": _as_lines(text)}), given), None)
    log_views.log_view(audit, log_views.LogFilter(None, None, 0))
    for entry in audit.entries:
        log_views.entry_view(entry)
        for output in entry.audit.outputs if entry.audit else ():
            for step in output.trace.steps[:3] if output.trace else ():
                log_views.logged_step_view(output, step.index)


def request(text):
    """As the page opens it when it is pasted, and as its route starts it."""
    with suppress(pg.PlaygroundError):
        read_pasted_request(text, Stocked(_model()))
    body = read_object(text)
    shape = protocol.ChatCompletionRequest if "messages" in body else protocol.CompletionRequest
    fields = read_fields(ResponsesRequest if "input" in body else shape, body)
    Generation(fields, "auto", str).start(_model())


def _show(study):
    study_tables(study)
    study.csv()
    assert len(study.frame) == len(study.rows)
    study.code()
    study.save(FOLDER / "again.jsonl")
    assert pg.Study.load(FOLDER / "again.jsonl", study.model).answers == study.answers


def _study_of(data):
    table = read_rows(data, ["title", "isbn"])
    _show(pg.Study(_model(), pg.Regex("1"), table, prompt="{title}", expected="isbn").run())


def rows(text):
    _study_of(text.encode(errors="replace"))


def workbook(edits):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in ["title", "isbn"], ["Emma", 1], ["Persuasion", 2.5]:
        book.active.append(row)
    book.save(file)
    _study_of(damaged_bytes(file.getvalue(), edits))


def saved_study(text):
    lines = _as_lines(text).replace('"scripted"', json.dumps(_model().name))
    (FOLDER / "study.jsonl").write_text(lines, "utf-8", errors="replace")
    _show(pg.Study.load(FOLDER / "study.jsonl", _model()))


@cache
def _gguf():
    llama.convert(_model().name, FOLDER / "whole.gguf")
    return (FOLDER / "whole.gguf").read_bytes()


def gguf(edits):
    """The first 9,000 bytes hold the settings, the tokens and the list of tensors."""
    (FOLDER / "damaged.gguf").unlink(missing_ok=True)  # The last one may still be mapped.
    (FOLDER / "damaged.gguf").write_bytes(damaged_bytes(_gguf(), edits, within=9_000))
    model = pg.load_model(FOLDER / "damaged.gguf", device="cpu")
    pg.Session(model, pg.Regex("[a-z]+"), messages=MESSAGES).run(2)


def _logprobs(text):
    def row(token, log_prob):
        return {"token": token, "bytes": list(token.encode()), "logprob": log_prob}

    return [row(c, -0.5) | {"top_logprobs": [row(c, -0.5), row("x", -1.5)]} for c in text]


_DIGITS = {"prompt": "Who?", "guided_regex": "[0-9]+", "logprobs": 2}
_LEGACY = {"tokens": ["1", "a"], "token_logprobs": [-1, -2], "top_logprobs": [{"1": -1}, {"a": -2}]}
_EXCHANGES = [
    *(pair for name, pair in (shapes.ANSWERS | shapes.CALLS).items() if "SDK's" not in name),
    *(pair for name, pair in shapes.ANSWERS.items() if name in shapes.CALLS),
    *[(asking({"type": "integer"}, logprobs=True), answering("12", rows=_logprobs("12")))] * 6,
    *[(_DIGITS, {"choices": [{"text": "1a", "logprobs": _LEGACY}]})] * 3,
]
LOGS = [
    *(json.dumps([{"request": asked, "response": answer}]) for asked, answer in _EXCHANGES),
    *(json.dumps([{"id": 1, **asked}, *shapes.STREAM]) for asked in (asking(), _DIGITS)),
]
LOG_TEXTS = [
    *map(_as_lines, LOGS[-3:]),
    f"INFO 12:00 request: {asking()!r}\nINFO 12:01 response: {answering(shapes.BAD)!r}\n",
    f"{json.dumps(asking())}\n{shapes.sse(shapes.STREAM)}",
    *(
        json.dumps({"request": asking(), "response": answering(text)})
        for text in ("```json\n{'name': 'A', age: 3, /* c */ \"tags\": [\"a\",]}\n```", '{"a": [{')
    ),
]

_CALL = {"id": "a", "type": "function", "function": {"name": "add", "arguments": "{}"}}
_GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": 'start: "a"'}
REQUESTS = [
    json.dumps(body)
    for body in (
        asking(seed=1, n=2, stop=["a"], logit_bias={"1": 2}, chat_template_kwargs={}),
        {"prompt": [1, 2], "structured_outputs": {"choice": ["a"]}, "prefix_stop": 1},
        {"prompt": "a", "guided_json": PERSON, "documents": [{"title": "A", "text": "b"}]},
        shapes.CHAT_TOOLS
        | {
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": "a"}]},
                {"role": "assistant", "content": None, "tool_calls": [_CALL]},
                {"role": "tool", "tool_call_id": "a", "content": "b"},
            ],
            "tool_choice": {"type": "function", "function": {"name": "add"}},
        },
        {
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "a"}]},
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
                {"type": "function_call", "call_id": "a", "name": "add", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "a", "output": "b"},
            ],
            "tools": [{"type": "function", **shapes.TOOL}],
            "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "add"}]},
        },
        {"input": "a", "tools": [{"type": "custom", "name": "n", "format": _GRAMMAR}]},
        {"instructions": "a", "reasoning": {"effort": "none"}, **shapes.RESPONSES},
        *(shapes.ANTHROPIC, shapes.ANTHROPIC_TOOLS, shapes.GEMINI, shapes.BEDROCK),
        {"messages": MESSAGES, "format": PERSON, "options": {"num_predict": 5}},
        {"text": "a", "sampling_params": {"regex": "a", "max_new_tokens": 5}},
    )
]
_STUDY = (DATA / "study-v1.jsonl").read_text("utf-8")
STUDIES = [json.dumps([json.loads(line) for line in _STUDY.splitlines()])]
