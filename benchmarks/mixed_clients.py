"""Thirty clients of every sort. Each does its work on a server, and returns what it was told.

`benchmarks/classroom.py --mixed` runs them on the real app, and a test does on a tiny model.
"""

from __future__ import annotations

import base64
import json
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import gradio_client
import openai

from benchmarks.served import Tab

_TOKENS = 10
_ITEM = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
ORDINARY = {
    "regex": "[A-Z]{3}-[0-9]{2}(, [a-z]{1,3})?",
    "json_schema": json.dumps(_ITEM),
    "lark": 'start: item ("," item)*\nitem: /[a-z]{1,3}/ | "[" start "]"',
}
_TEXTS = {"regex": "ABC-12", "json_schema": '{"n": 1.5}', "lark": "a,[b,c]"}
_FIELDS = {"regex": "regex", "json_schema": "json", "lark": "grammar"}  # The API's names.
_HARD_STRINGS = {
    f"p{n}": {"type": "string", "pattern": f"a.{{{n}}}b", "not": {"pattern": f"a.{{{n}}}[bc]"}}
    for n in range(20, 320)
}
# One explodes in a worker process, and the other in the server's own.
EXPLOSIVE = {
    "lark": "start:" + "".join(f' "a{n}"?' for n in range(40)),
    "json_schema": json.dumps({"type": "object", "properties": _HARD_STRINGS}),
}


def large_schema(properties: int) -> str:
    fields = {f"p{n}": {"type": "integer", "maximum": 7 * n} for n in range(properties)}
    return json.dumps({"type": "object", "properties": fields})


@dataclass(frozen=True)
class Refused:
    status: int
    message: str


@dataclass(frozen=True)
class Visitors:
    """The kinds of client. Each takes a constraint's kind and source, and a seed."""

    address: str
    model: str
    api: openai.OpenAI
    gradio: gradio_client.Client

    def chat(self, kind: str, source: str, seed: int, stream: bool = False) -> object:
        try:
            answer: Any = self.api.chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": f"Seat {seed} asks."}],
                max_tokens=_TOKENS,
                seed=seed,
                stream=stream,
                extra_body={"structured_outputs": {_FIELDS[kind]: source}},
            )
        except openai.APIStatusError as error:
            return Refused(error.status_code, error.message)
        if stream:
            return "".join(each.delta.content or "" for chunk in answer for each in chunk.choices)
        return answer.choices[0].message.content, answer.playground["runs"][0]["valid"]

    def stream(self, kind: str, source: str, seed: int) -> object:
        return self.chat(kind, source, seed, stream=True)

    def check(self, kind: str, source: str, seed: int) -> object:
        return self.gradio.predict(source, _TEXTS[kind], kind, api_name="/check")

    def play(self, kind: str, source: str, seed: int) -> object:
        with self._tab(kind, source, seed) as tab:
            for _ in range(_TOKENS):
                if outcome := tab.ask("step")["run"]["outcome"]:
                    break
            return tab.tokens, outcome

    def lint(self, kind: str, source: str, seed: int) -> object:
        with self._tab(kind, source, seed) as tab:
            view = _query(tab, "lint", constraint=tab.setup["constraint"], target="llguidance")
            return view["tone"], view["was_run"], view["places"]

    def study(self, kind: str, source: str, seed: int) -> object:
        file = "text,n\n" + "".join(f"{n} apples,{n}\n" for n in range(8))
        with self._tab(kind, source, seed) as tab:
            tab.setup["prompt"] = "Count {text}:"
            read = _query(tab, "read_inputs", text=base64.b64encode(file.encode()).decode())
            inputs = {"file": read["id"], "expected": ["n"]}
            progress = _query(tab, "run_study", inputs=inputs, task="run")
            while progress:
                progress = _query(tab, "continue_job", slot="study")
            rows = {"name": "Rows", "filter": "all", "offset": 0}
            view = _query(tab, "study", inputs=inputs, selected=None, tab=rows)
            return view["verdict"]["title"], view["tab"]["rows"]["lines"]

    def _tab(self, kind: str, source: str, seed: int) -> closing[Tab]:
        tab = Tab(self.address, self.model, f"Seat {seed} writes:", seed)
        tab.setup["constraint"] = {"kind": kind, "source": source}
        return closing(tab)


def _query(tab: Tab, name: str, /, **arguments: object) -> Any:
    return tab.ask("query", name=name, args=arguments, max_tokens=_TOKENS)["answer"]


@contextmanager
def thirty_clients(
    address: str, model: str, schema: str
) -> Iterator[dict[str, Callable[[], object]]]:
    """By their names. Four of them send the same large `schema`."""
    gradio = gradio_client.Client(address, token=False, verbose=False, analytics_enabled=False)
    direct = openai.DefaultHttpxClient(trust_env=False)
    api = openai.OpenAI(base_url=f"{address}/v1", api_key="-", max_retries=0, http_client=direct)
    with api, closing(gradio):
        visit = Visitors(address, model, api, gradio)
        sorts = visit.play, visit.play, visit.chat, visit.stream, visit.check, visit.lint
        plans = [(sort, kind, ORDINARY[kind]) for sort in sorts for kind in ORDINARY]
        plans += [(sort, "regex", r"""(["'])[a-z]{1,4}\1""") for sort in sorts[:5]]
        plans += [(sort, "json_schema", schema) for sort in sorts[:4]]
        plans += [(visit.study, "json_schema", ORDINARY["json_schema"])]
        clients = {
            f"{sort.__name__} {kind} {seed}": partial(sort, kind, source, seed)
            for seed, (sort, kind, source) in enumerate(plans)
        }
        yield clients | {
            f"explosive {kind}": partial(visit.chat, kind, source, 0)
            for kind, source in EXPLOSIVE.items()
        }


def at_once(clients: dict[str, Callable[[], object]]) -> dict[str, object]:
    start = threading.Barrier(len(clients))

    def ask(client: Callable[[], object]) -> object:
        start.wait()
        return client()

    with ThreadPoolExecutor(len(clients)) as pool:
        return dict(zip(clients, pool.map(ask, clients.values()), strict=True))
