"""What the fuzzer has found. `python -m tests.fuzz` looks for more."""

import json

import pytest

import playground as pg
from tests.fuzz.targets import TARGETS
from tests.oracles import DATA

FINDS = list(map(json.loads, (DATA / "fuzz_finds.jsonl").read_text("utf-8").splitlines()))


@pytest.mark.parametrize("find", FINDS, ids=lambda find: f"{find['target']}: {find['text']!a:.40}")
def test_a_find_is_now_handled_rightly_or_refused_with_its_cause(find):
    run = TARGETS[find["target"]].run
    if "refusal" in find:
        with pytest.raises(pg.PlaygroundError, match=find["refusal"]):
            run(find["text"])
    else:
        run(find["text"])
