"""Tools and documents through chat templates, which are written here in each family's manner."""

import json

import pytest

import playground as pg

TOOLS = [
    {"name": "add", "parameters": {"properties": {"a": {"enum": [4711]}}, "required": ["a"]}},
    {"name": "stop"},
]
DOCUMENTS = [{"title": "TITLE", "text": "PASSAGE"}]
QUESTION = [{"role": "system", "content": "RULES"}, {"role": "user", "content": "QUESTION"}]
LISTED = "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"


def template(calls, opening=LISTED, check=""):
    """`calls` writes a message's calls, which it has as `functions`."""
    return (
        opening + "{% for m in messages %}" + check + "<{{ m.role | replace('tool', 'result') }}>"
        "{% if m.tool_calls %}{% set functions = m.tool_calls | map(attribute='function') | list %}"
        + calls
        + "{% endif %}{{ m.content }}{% endfor %}<assistant>"
    )


def each(text):
    return "{% for f in functions %}" + text + "{% endfor %}"


def as_object(key):
    return '{"name": "{{ f.name }}", "' + key + '": {{ f.arguments | tojson }}}'


REFUSE = "{{ raise_exception('No.') }}"
HERMES = each("<tool_call>" + as_object("arguments") + "</tool_call>")
# The template, its special tokens, and two calls as such a model writes them.
FAMILIES = {
    "hermes": (
        template(HERMES),
        ["<tool_call>", "</tool_call>"],
        '<tool_call>\n{"name": "add", "arguments": {"a": 4711}}\n</tool_call>\n'
        '<tool_call>\n{"name": "stop", "arguments": {}}\n</tool_call>',
    ),
    "llama3": (
        template(each(as_object("parameters"))),
        ["<|python_tag|>"],
        '<|python_tag|>{"name": "add", "parameters": {"a": 4711}}; '
        '{"name": "stop", "parameters": {}}',
    ),
    "mistral": (
        template(
            "[TOOL_CALLS] [" + each(as_object("arguments")) + "]",
            check="{% if m.role == 'tool' and m.tool_call_id | length != 9 %}"
            + REFUSE
            + "{% endif %}",
        ),
        ["[TOOL_CALLS]"],
        '[TOOL_CALLS] [{"name": "add", "arguments": {"a": 4711}}, '
        '{"name": "stop", "arguments": {}}]',
    ),
    "mistral-args": (
        template(each("[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}")),
        ["[TOOL_CALLS]", "[ARGS]"],
        '[TOOL_CALLS]add[ARGS]{"a": 4711}[TOOL_CALLS]stop[ARGS]{}',
    ),
}


def after_two_calls(model, text, **settings):
    session = pg.Session(model, messages=QUESTION, tools=TOOLS, tool_choice="required", **settings)
    session.force(text)
    session.force(min(model.vocabulary.eos_ids))
    return session


@pytest.mark.parametrize("special", [False, True], ids=["text", "special"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_calls_in_its_own_syntax_and_reads_the_results(
    templated, family, special, tmp_path
):
    source, markers, text = FAMILIES[family]
    model = templated(source, *markers * special)
    session = after_two_calls(model, text)
    assert (session.valid, session.text, session.prompt.notes) == (True, text, ())
    assert [(c.name, c.arguments) for c in session.tool_calls] == [
        ("add", {"a": 4711}),
        ("stop", {}),
    ]
    first = session.steps[0]
    assert (first.token_id == model.tokenizer.convert_tokens_to_ids(markers[0])) == special
    assert session.explain(first.token_id, 0).allowed
    assert "required" in str(session.explain("H", 0))
    for step in (0, len(session.steps) // 2):
        mass = sum(way.probability for way in pg.automaton(session, step).ways)
        assert mass == pytest.approx(session.steps[step].allowed_mass, rel=1e-4)
    engines = pg.compare(session, ["llguidance"]).engines["llguidance"]
    assert (len(engines.differing), engines.disagreement_count) == (len(session.steps), 0)

    session.save(tmp_path / "run.json")
    opened = pg.Session.from_trace(model, pg.load_trace(tmp_path / "run.json"))
    assert (opened.trace, opened.tool_calls) == (session.trace, session.tool_calls)

    one, two = session.tool_calls
    following = opened.with_results({two.id: {"b": "TWO"}, one.id: "ONE"})
    assert following.prompt.notes == ()
    assert following.prompt.text.endswith('<result>ONE<result>{"b": "TWO"}<assistant>')
    assert '{"a": 4711}' in following.prompt.text
    following.force("Done.")
    assert following.message == {"role": "assistant", "content": "Done."}


def test_a_special_opener_is_allowed_only_where_a_call_may_open(templated):
    source, markers, _ = FAMILIES["mistral"]
    model = templated(source, *markers, "[INST]")
    opener, other = model.tokenizer.convert_tokens_to_ids([*markers, "[INST]"])
    for choice, opens in [("none", False), ("auto", True), ("stop", True)]:
        step = pg.Session(model, prompt="Hi", tools=TOOLS, tool_choice=choice).step()
        assert (step.mask[opener], step.mask[other]) == (opens, False)
    assert step.allowed_count == 1


PLAIN = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<assistant>"
ALTERNATING = PLAIN.replace(
    "<{{", "{% if m.role != loop.cycle('user', 'assistant') %}" + REFUSE + "{% endif %}<{{"
)


@pytest.mark.parametrize(
    ("source", "noted"),
    [
        (template(HERMES, LISTED + "{{ documents }}"), []),
        (template(HERMES), ["documents"]),
        (template(HERMES, LISTED + "{{ documents and documents[0].text }}"), ["documents"]),
        (template(HERMES.replace("functions", "functions[:1]")), ["documents", "calls"]),
        (
            template(each("<invoke {{ f.arguments }} {{ f.name }}>")),
            ["syntax", "documents", "calls"],
        ),
        (PLAIN, ["tools", "documents", "calls", "results"]),
        (ALTERNATING, ["tools", "documents", "calls", "results", "system"]),
        (None, ["no chat template"]),
    ],
    ids=["all", "tools", "no titles", "one call", "foreign", "plain", "alternating", "none"],
)
def test_what_a_template_drops_falls_back_and_is_noted(templated, source, noted):
    called = after_two_calls(templated(source), FAMILIES["hermes"][2], documents=DOCUMENTS)
    session = called.with_results(["ONE", "TWO"])
    text, notes = session.prompt.text, session.prompt.notes
    for piece in ("RULES", "QUESTION", "TITLE", "PASSAGE", "[4711]", '{"a": 4711}', "ONE", "TWO"):
        assert text.count(piece) == 1, piece
    assert '"stop", "arguments": {}' in text
    assert len(notes) == len(noted)
    assert all(word in note for word, note in zip(noted, notes, strict=True))
    assert pg.prompt_report(session).warnings == notes


def test_a_template_that_keeps_all_gives_what_transformers_gives(templated):
    model = templated(template(HERMES, LISTED + "{{ documents }}"))
    tools = [{"type": "function", "function": TOOLS[0]}]
    expected = model.tokenizer.apply_chat_template(
        QUESTION, tools=tools, documents=DOCUMENTS, add_generation_prompt=True
    )
    session = pg.Session(model, messages=QUESTION, tools=tools, documents=DOCUMENTS)
    assert list(session.prompt.token_ids) == expected["input_ids"]


@pytest.mark.parametrize(
    "source", [PLAIN, ALTERNATING, template(HERMES, LISTED + "{{ documents }}")]
)
def test_tools_and_documents_are_in_the_cached_prefix(templated, source):
    model = templated(source)
    for question in ("One?", "Another?"):
        session = pg.Session(model, prompt=question, tools=TOOLS, documents=DOCUMENTS)
        session.step()
    cached = model.tokenizer.decode(session.prompt.token_ids[: session.cached.tokens])
    assert json.dumps(TOOLS[0]) in cached
    assert "PASSAGE" in cached


def test_results_must_match_the_calls(small):
    session = pg.Session(small, prompt="Hi", tools=TOOLS)
    with pytest.raises(pg.InputError, match="no whole tool call"):
        session.with_results([])
    with pytest.raises(pg.InputError, match="made 2 calls"):
        after_two_calls(small, FAMILIES["hermes"][2]).with_results(["only one"])


def test_a_template_that_reads_only_lists_of_parts_still_gets_every_message(templated):
    source = "{% for m in messages %}<{{ m.role }}>{% for part in m.content %}{{ part.text }}"
    model = templated(
        source + "{% endfor %}{% endfor %}{{ '<assistant>' * add_generation_prompt }}"
    )
    prompt = pg.Session(model, messages=QUESTION).prompt
    assert (prompt.text, prompt.notes) == ("<system>RULES<user>QUESTION<assistant>", ())
