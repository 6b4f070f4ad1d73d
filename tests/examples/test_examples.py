"""Each example loads, and does what its story says."""

import dataclasses
import json
import math
import re
import sqlite3
from contextlib import closing

import pytest

import playground as pg
from playground.callbacks.declared import declared_callbacks
from playground.examples import FIRST, load_examples, read_example
from playground.examples.engines import constraint_for
from playground.examples.sql import GRAMMARS

EXAMPLES = load_examples()


@pytest.fixture
def play(smol, gpt2):
    def play(name, *, prompt=None, valid=True, **changes):
        example = EXAMPLES[name]
        model = {smol.name: smol, gpt2.name: gpt2}[example.model]
        constraint = constraint_for(dataclasses.replace(example.constraint, **changes))
        text = prompt or example.prompt
        asked = {"messages": [{"role": "user", "content": text}]} if example.chat else {}
        session = pg.Session(model, constraint, **(asked or {"prompt": text}))
        session.run(example.max_tokens)
        assert session.valid == valid
        return session

    return play


def test_the_first_example_leads_the_menu():
    assert next(iter(EXAMPLES)) == FIRST


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_has_a_title_a_story_and_a_constraint(example):
    assert example.title
    assert example.story.count("`") % 2 == 0
    assert len(re.findall(r"[.?!](?: |$)", re.sub("`.*?`", "code", example.story))) in (2, 3)
    assert constraint_for(example.constraint).describe().kind == example.constraint.kind


def test_a_file_is_all_that_an_example_needs(tmp_path):
    path = tmp_path / "yes-no.toml"
    path.write_text(
        'title = "T"\nstory = """\nOne.\nTwo.\n"""\nmodel = "m"\nprompt = "p "\n'
        '[constraint]\nkind = "choice"\nchoices = [" yes", " no"]\n'
    )
    example = read_example(path)
    assert (example.name, example.story, example.prompt) == ("yes-no", "One. Two.", "p ")
    assert constraint_for(example.constraint) == pg.Choice([" yes", " no"])


def test_the_first_mask_keeps_twelve_tokens_and_then_only_the_end(play):
    first, last = play("first-mask").steps
    assert (first.allowed_count, first.vocabulary_size) == (12, 49_152)
    assert (first.top[0].token_bytes, first.chosen.token_bytes) == (b" the", b" Jupiter")
    assert last.only_end


def test_three_engines_give_the_email_address_the_same_masks(play):
    runs = pg.compare(play("engine-costs"), ["outlines", "llguidance", "csd"]).engines.values()
    assert [(run.refusal, run.disagreement_count) for run in runs] == [(None, 0)] * 3


def test_the_bound_turns_34_into_30(play):
    session = play("bound")
    assert '"age": 30' in session.text
    step = next(step for step in session.steps if step.chosen.token_bytes == b"0")
    assert step.top[0].token_bytes == b"4"
    assert not step.top[0].allowed


def test_compact_json_costs_far_more_than_flexible(play):
    compact, flexible = play("compact"), play("compact", whitespace="flexible")
    assert "".join(compact.text.split()) == "".join(flexible.text.split())
    assert (flexible.trace.log_allowed_mass - compact.trace.log_allowed_mass) / math.log(2) > 20


def test_a_leading_space_turns_kyoto_into_tokyo(play):
    assert play("leading-space").text == "Kyoto"
    assert play("leading-space", source='[" Tokyo", " Kyoto", " Osaka"]').text == " Tokyo"


def test_the_greedy_trap_masks_york(play):
    session = play("greedy-trap")
    assert session.text == " New Zealand"
    assert session.steps[1].top_masked[0].token_bytes == b" York"


def test_moving_the_trailing_space_into_the_regex_prunes_far_less(play):
    example = EXAMPLES["trailing-space"]
    before = play(example.name).steps[0]
    moved = play(example.name, prompt=example.prompt[:-1], source=" " + example.constraint.source)
    assert before.pruned_mass > 0.999
    assert moved.steps[0].allowed_mass > 100 * before.allowed_mass


def test_college_answers_another_question_and_is_made_to_end(play):
    session = play("college")
    assert session.text == "instructor of BIO433"
    assert session.steps[-1].only_end
    assert not session.steps[-1].top[0].is_end


def test_an_example_can_name_a_grammar_file():
    assert EXAMPLES["sql-grammar"].constraint.source == (GRAMMARS / "sql.lark").read_text("utf-8")


def test_the_json_grammar_leaves_the_names_to_the_model(play):
    session = play("json-grammar")
    assert json.loads(session.text) == {"name": "Maria López", "age": 34}
    assert max(step.pruned_mass for step in session.steps[1:]) < 0.1


def test_the_expression_wants_a_line_break_and_is_cut_off(play):
    session = play("expression", valid=False)
    mean = " sum(xs) / len(xs)"
    assert session.stop_reason == "length"
    assert re.match(re.escape(mean) + r" +\* 100 +\* 100", session.text)
    step = session.steps[len(session.model.vocabulary.encode(mean))]
    assert (step.top[0].token_bytes, step.top[0].allowed) == (b"\n", False)
    assert step.chosen.token_bytes.isspace()
    assert step.mask[list(session.model.vocabulary.eos_ids)].all()


def test_sql_invents_a_column_under_its_grammar_and_not_under_its_engine(play):
    assert EXAMPLES["sql-grammar"].prompt == EXAMPLES["sql-engine"].prompt
    plain, checked = play("sql-grammar"), play("sql-engine")
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript((GRAMMARS / "library.sql").read_text("utf-8"))
        with pytest.raises(sqlite3.OperationalError, match="no such column: publication_year"):
            database.execute(plain.text)
        assert "published" in checked.text
        assert ("Emma", 1815) in database.execute(checked.text).fetchall()


def test_variables_are_undeclared_under_the_grammar_and_not_under_the_engine(play):
    def undeclared(text):
        return set(re.findall("[a-z_]+", text)) - {"let", "print", *re.findall(r"let (\w+)", text)}

    assert EXAMPLES["variables-grammar"].prompt == EXAMPLES["variables-engine"].prompt
    assert undeclared(play("variables-grammar").text) == {"length", "width"}
    checked = play("variables-engine")
    assert undeclared(checked.text) == set()
    assert "let perimeter = 2 * (area);" in checked.text
    step = [step for step in checked.steps if step.chosen.token_bytes == b"area"][-1]
    assert (step.top[0].token_bytes, step.top[0].allowed) == (b"length", False)


def test_the_lookup_supplies_both_numbers(smol):
    example = EXAMPLES["author-books"]
    session = pg.Session(
        smol,
        constraint_for(example.constraint),
        messages=[{"role": "user", "content": example.prompt}],
        callbacks=declared_callbacks(example.callbacks),
    )
    books = json.loads(session.run())["books"]
    assert [f"{book['title']},{book['isbn']}" for book in books] == example.callbacks[
        0
    ].text.splitlines()[1:3]
    assert session.trace.callbacks == example.callbacks
    assert not any(session.steps[finding.step].inserted for finding in pg.findings(session))
