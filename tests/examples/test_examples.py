"""Each example loads, and does what its story says."""

import dataclasses
import math

import pytest

import playground as pg
from playground.constraints.convert import from_source
from playground.examples import FIRST, load_examples, read_example

EXAMPLES = load_examples()


@pytest.fixture
def play(smol, gpt2):
    def play(name, *, prompt=None, **changes):
        example = EXAMPLES[name]
        model = {smol.name: smol, gpt2.name: gpt2}[example.model]
        constraint = from_source(dataclasses.replace(example.constraint, **changes))
        text = prompt or example.prompt
        asked = {"messages": [{"role": "user", "content": text}]} if example.chat else {}
        session = pg.Session(model, constraint, **(asked or {"prompt": text}))
        session.run(example.max_tokens)
        assert session.valid
        return session

    return play


def test_the_first_example_leads_the_menu():
    assert next(iter(EXAMPLES)) == FIRST


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_has_a_title_a_story_and_a_constraint(example):
    assert example.title
    assert example.story.count("`") % 2 == 0
    assert from_source(example.constraint).describe().kind == example.constraint.kind


def test_a_file_is_all_that_an_example_needs(tmp_path):
    path = tmp_path / "yes-no.toml"
    path.write_text(
        'title = "T"\nstory = """\nOne.\nTwo.\n"""\nmodel = "m"\nprompt = "p "\n'
        '[constraint]\nkind = "choice"\nchoices = [" yes", " no"]\n'
    )
    example = read_example(path)
    assert (example.name, example.story, example.prompt) == ("yes-no", "One. Two.", "p ")
    assert from_source(example.constraint) == pg.Choice([" yes", " no"])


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
