"""Figures that were measured with plain transformers, float32 on a CPU, greedy. Good to 1%."""

import math

import pytest

import playground as pg
from tests.oracles import CASES, constraint_of

CONSTRAINTS = {case["id"]: case for case in CASES}
COLLEGE = """Paraphrase the following sentences
Human: who teaches CSE101?
Assistant:instructor of CSE101
Human: how many students can enroll in PSY456?
Assistant:capacity of PSY456
Human: what's the department of BIO433?
Assistant:"""
MARIA = [{"role": "user", "content": "Maria López is 34 years old. Give her name and age as JSON."}]
every_engine = pytest.mark.parametrize("engine", ["llguidance", "outlines", "csd"])


def near(value):
    return pytest.approx(value, rel=0.01)


def top_masked(step):
    return step.top_masked[0].token_bytes, step.top_masked[0].probability


def person(whitespace="flexible", **age):
    properties = {
        "name": {"type": "string", "maxLength": 20},
        "age": {"type": "integer", "minimum": 0, **age},
    }
    schema = {"type": "object", "properties": properties, "required": ["name", "age"]}
    return pg.JsonSchema({**schema, "additionalProperties": False}, whitespace)


@pytest.mark.parametrize("engine", ["llguidance", "csd"])
def test_college(gpt2, engine):
    session = pg.Session(gpt2, constraint_of(CONSTRAINTS["college"]), prompt=COLLEGE, engine=engine)
    assert session.run() == "instructor of BIO433"
    first, *_, last = steps = session.steps
    assert [step.allowed_count for step in steps] == [22, 5, 2, 3, 1117, 476, 887, 1]
    assert (first.allowed_mass, top_masked(first)) == (near(0.1105), (b"the", near(0.0283)))
    assert (last.only_end, last.allowed_mass) == (True, near(0.0128))
    assert session.trace.log_allowed_mass == sum(step.log_allowed_mass for step in steps[:-1])
    assert (session.stop_reason, session.valid) == ("eos", True)
    session.rewind(0)
    session.force("dep")
    assert top_masked(session.step()) == (b"artment", near(0.72))


@every_engine
def test_leading_space(smol, engine):
    cities = ["Tokyo", "Kyoto", "Osaka"]
    bare, spaced = (
        pg.Session(smol, pg.Choice(choices), prompt="The capital of Japan is", engine=engine)
        for choices in (cities, [" " + city for city in cities])
    )
    assert (bare.run(), spaced.run()) == ("Kyoto", " Tokyo")
    assert (bare.steps[0].allowed_count, bare.steps[0].allowed_mass) == (5, near(9.26e-6))
    assert top_masked(bare.steps[0]) == (b" Tokyo", near(0.616))
    assert (spaced.steps[0].allowed_count, spaced.steps[0].allowed_mass) == (10, near(0.660))


def test_greedy_trap(smol):
    choice = pg.Choice([" New Zealand", " Manhattan"])
    session = pg.Session(smol, choice, prompt="The Statue of Liberty is in")
    assert session.run() == " New Zealand"
    new, zealand, _ = session.steps
    assert (new.chosen.token_bytes, new.chosen.probability) == (b" New", near(0.404))
    assert top_masked(zealand) == (b" York", near(0.995))
    assert new.chosen.probability * zealand.chosen.probability == near(1.08e-7)
    session.rewind(0)
    assert session.force(" Manhattan").chosen.probability == near(0.0200)


@every_engine
def test_bound(smol, engine):
    session = pg.Session(smol, person(maximum=30), messages=MARIA, engine=engine)
    assert '"age": 30' in session.run()
    first = session.steps[0]
    assert (first.allowed_mass, top_masked(first)) == (near(0.217), (b"JSON", near(0.492)))
    zero = next(step for step in session.steps if step.chosen.token_bytes == b"0")
    assert top_masked(zero) == (b"4", near(0.963))
    assert zero.pruned_mass == pytest.approx(0.992, abs=0.0005)
    assert session.valid is True


@pytest.mark.parametrize(("whitespace", "log10"), [("flexible", -1.1), ("compact", -12.8)])
def test_compact(smol, whitespace, log10):
    session = pg.Session(smol, person(whitespace), messages=MARIA)
    session.run()
    assert session.trace.log_allowed_mass / math.log(10) == pytest.approx(log10, abs=0.06)


@every_engine
def test_trailing_space(smol, engine):
    prompt = "The best language for type-safe systems programming is "
    step = pg.Session(
        smol, constraint_of(CONSTRAINTS["languages"]), prompt=prompt, engine=engine
    ).step()
    assert (step.allowed_count, step.allowed_mass) == (18, near(1.69e-4))
