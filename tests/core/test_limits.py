import re
from dataclasses import asdict, fields
from pathlib import Path

import pytest

import playground as pg
from playground.core.limits import Limits, limits, set_limits_from


def test_the_manual_lists_every_limit_with_its_default():
    manual = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \| ([\d,.]+|auto) \|", manual, re.M)
    listed = {name: text if text == "auto" else float(text.replace(",", "")) for name, text in rows}
    assert listed == {limit.name: limit.default for limit in fields(Limits)}


def test_the_environment_changes_a_limit(monkeypatch):
    monkeypatch.setattr(limits, "constraint_characters", limits.constraint_characters)
    set_limits_from({"DECODING_PLAYGROUND_LIMIT_CONSTRAINT_CHARACTERS": "3", "PATH": "x"})
    pg.Regex("abc")
    with pytest.raises(pg.ConstraintError, match="4 characters: the limit `constraint_char"):
        pg.Regex("abcd")


@pytest.mark.parametrize("wrong", [{"no_such": 1}, {"n": 1.5}, {"n": -1}, {"n": "x"}, {"n": True}])
def test_one_wrong_limit_is_named_and_none_is_changed(wrong):
    before = asdict(limits)
    with pytest.raises(pg.InputError, match=next(iter(wrong))):
        pg.set_limits(nesting=7, **wrong)
    assert asdict(limits) == before
