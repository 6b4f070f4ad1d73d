import json

import pydantic
import pytest
import torch

import playground as pg
from playground.core.reply import ReplyFormat
from playground.core.trace import CallbackSource
from playground.decoding.callbacks.declared import declared_callbacks
from playground.decoding.callbacks.matcher import CallbackMatcher
from tests.oracles import allowed, bytes_and, fed


class Book(pydantic.BaseModel, extra="forbid"):
    title: str = pydantic.Field(max_length=30)
    isbn: str


class Author(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=20)
    books: list[Book] = pydantic.Field(min_length=2, max_length=2)


def record(**properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return schema | {"additionalProperties": False}


def written(model, schema, callbacks, whitespace="compact", **options):
    session = pg.Session(
        model, pg.JsonSchema(schema, whitespace), prompt="go", callbacks=callbacks, **options
    )
    session.run()
    return session


def test_a_real_model_writes_the_titles_and_the_callback_the_numbers(smol):
    asked, passes = [], []

    def lookup(state):
        book = state.current_object
        asked.append((state.path, book.parent.name, book["title"], state.document["books"][-1]))
        return f'978-{len(asked)} "é"'

    messages = [{"role": "user", "content": "Name Jane Austen and two of her books, as JSON."}]
    callbacks = {"$.books[*].isbn": lookup}
    session = pg.Session(smol, pg.JsonSchema(Author), messages=messages, callbacks=callbacks)
    hook = smol.network.register_forward_hook(lambda *_: passes.append(1))
    author = Author.model_validate_json(session.run(120))
    hook.remove()
    assert [book.isbn for book in author.books] == ['978-1 "é"', '978-2 "é"']
    assert asked == [
        (f"$.books[{i}].isbn", author.name, b.title, {"title": b.title})
        for i, b in enumerate(author.books)
    ]
    steps, inserted = session.steps, [step for step in session.steps if step.inserted]
    prefix_pass = not session.cached.tokens
    assert len(passes) == len(steps) - len(inserted) + 2 + prefix_pass
    ids = torch.tensor([[*session.prompt.token_ids, *(step.token_id for step in steps)]])
    with torch.no_grad():
        rows = smol.network(ids).logits[0, len(session.prompt.token_ids) - 1 :].softmax(1)
    assert [s.surprisal for s in steps] == pytest.approx(
        [-float(rows[s.index, s.token_id].log2()) for s in steps], abs=1e-2
    )
    for keep in (inserted[2].index, inserted[0].index + 1, inserted[0].index, 0):
        session.rewind(keep)
        session.run(120)
        assert session.steps == steps
    assert len(asked) == 2
    assert "a callback decides $.books[0].isbn" in str(session.explain("x", inserted[1].index))


def with_callbacks(schema, callbacks, *tokens):
    constraint, vocabulary = pg.JsonSchema(schema, "compact"), bytes_and(*tokens)
    inner = pg.compile(constraint, vocabulary)
    return CallbackMatcher(inner, constraint, callbacks, {}, ReplyFormat()), vocabulary


@pytest.mark.parametrize("path", ["$.books[*].isbn", r"author.books[\d].isbn", "$..isbn"])
def test_each_spelling_of_a_path_asks_at_the_same_values(path):
    asked = []

    def lookup(state):
        book = state.current_object
        asked.append((state.path, book.parent.name, book["title"], state.document["books"][-1]))
        return f"978-{len(asked)}"

    start, _ = with_callbacks(Author, {path: lookup})
    text = '{"name":"J","books":[{"title":"A","isbn":"978-1"},{"title":"B","isbn":"978-2"}]}'
    assert fed(start, text)
    assert fed(start, text.replace("978-2", "978-3")) is None
    assert asked == [
        ("$.books[0].isbn", "J", "A", {"title": "A"}),
        ("$.books[1].isbn", "J", "B", {"title": "B"}),
    ]


@pytest.mark.parametrize(("answer", "rest"), [("42", b'":"42"'), (pg.Choice(["9x", "8"]), None)])
def test_a_token_that_crosses_into_the_value_asks_once_and_is_not_written(answer, rest):
    calls = []
    start, vocabulary = with_callbacks(
        record(a={"type": "string"}), {"$.a": lambda s: calls.append(1) or answer}, '":"9', '":"7'
    )
    matcher = fed(start, '{"a')
    assert calls == []
    assert matcher.intercept(vocabulary.ids_by_bytes[b'":"7'][0])
    assert b"".join(vocabulary.tokens[i] for i in matcher.pending) == (rest or b"")
    assert allowed(matcher) == {b'"'} | (set() if rest else {b'":"9'})
    assert fed(matcher, '":"42"}' if rest else '":"9x"}')
    assert fed(start, '{"a":"7"}') is None
    assert calls == [1]


@pytest.mark.parametrize("whitespace", ["compact", "spaced"])
@pytest.mark.parametrize(
    ("place", "value"),
    [
        ({"type": "integer"}, 12),
        ({"type": "integer"}, 12.0),
        ({"type": "number", "minimum": 0}, 1e-07),
        ({"type": ["string", "null"]}, None),
        ({"type": "string", "pattern": "\n"}, 'a\n"\\🦩'),
        ({"type": "array", "items": record(x={"type": "boolean"}, y={})}, [{"y": [], "x": True}]),
    ],
)
def test_any_value_is_inserted_as_the_schema_spells_it(tiny_long, place, value, whitespace):
    schema = record(a=place, b={"type": "null"})
    session = written(tiny_long, schema, {"$.a": lambda state: value}, whitespace, temperature=1.0)
    assert (json.loads(session.text), session.valid) == ({"a": value, "b": None}, True)


@pytest.fixture(scope="module")
def tiny_long(tiny_folder):
    return pg.load_model(tiny_folder(max_position_embeddings=512), device="cpu")


@pytest.mark.parametrize(
    ("place", "answer", "values"),
    [
        ({"type": "string"}, pg.Regex('[12]"'), {'1"', '2"'}),
        ({"type": "string", "maxLength": 1}, pg.Choice(["a", "\n", "too long"]), {"a", "\n"}),
        ({"type": "integer", "maximum": 11}, pg.Regex("1[0-9]"), {10, 11}),
        ({"type": "integer"}, pg.Choice(["1", "10"]), {1, 10}),
        ({"type": "integer", "minimum": 3}, pg.JsonSchema({"maximum": 4}), {3, 4}),
        ({"type": "boolean"}, pg.Regex("t.*"), {True}),
        ({"enum": [1, 20, "none"]}, pg.Regex("[0-9]"), {1}),
        ({"anyOf": [{"type": "integer"}, {"const": "none"}]}, pg.Choice(["1", "2"]), {1, 2}),
        ({"enum": [1, 2]}, pg.DECLINE, {1, 2}),
    ],
)
def test_the_model_writes_under_a_returned_constraint_and_the_schema(
    tiny_long, place, answer, values
):
    runs = [
        written(tiny_long, record(a=place), {"a": lambda s: answer}, temperature=9.0, seed=n)
        for n in range(12)
    ]
    assert {json.loads(run.text)["a"] for run in runs} == values
    assert not any(step.inserted for run in runs for step in run.steps)


TREE = {
    "$defs": {
        "node": record(
            id={"type": "integer"},
            kids={
                "anyOf": [
                    {"type": "null"},
                    {"type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/node"}},
                ]
            },
        )
    },
    "$ref": "#/$defs/node",
}


def test_paths_go_through_references_unions_and_recursion():
    def depth(state):
        above = state.current_object.parent
        return above.id + 1 if above else 0

    start, _ = with_callbacks(TREE, {"$..id": depth})
    assert fed(start, '{"id":0,"kids":[{"id":1,"kids":[{"id":2,"kids":[]}]},{"id":1,"kids":null}]}')
    assert fed(start, '{"id":0,"kids":[{"id":12') is None
    grid = {"type": "array", "items": {"type": "array", "items": {"type": "integer"}}}
    start, _ = with_callbacks(grid, {"$[*][1]": lambda state: len(state.document)})
    assert [bool(fed(start, text)) for text in ("[[],[5,2,5],[7]]", "[[5,2]]")] == [True, False]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("$.books[*].isbm", "no value at.*\n.*title, isbn"),
        ("$.nme", "name, books"),
        ("$.books[2].isbn", "no value at"),
        ("$.name[*]", "no value at"),
        ("$.books[?(@.a)]", "malformed"),
    ],
)
def test_a_path_that_the_schema_cannot_reach_is_refused_at_once(tiny, path, words):
    with pytest.raises(pg.ConstraintError, match=words):
        pg.Session(tiny, pg.JsonSchema(Author), prompt="go", callbacks={path: print})


@pytest.mark.parametrize(
    ("callback", "words"),
    [
        (lambda state: {}["Emma"], "raised KeyError: 'Emma'"),
        (lambda state: state.current_object.later, "'later' is not written yet"),
        (lambda state: 99, "breaks maximum"),
        (lambda state: {1, 2}, "not JSON"),
        (lambda state: pg.Regex("[6-9]"), "no value meets both"),
        (lambda state: pg.Grammar('start: "1"'), "returned a Grammar"),
    ],
)
def test_a_failing_callback_stops_the_run_and_keeps_the_steps(tiny, callback, words):
    session = written(
        tiny, record(a={"type": "integer", "minimum": 0, "maximum": 5}), {"$.a": callback}
    )
    assert (session.text, session.stop_reason, session.valid) == ('{"a":', "error", False)
    assert "callback at $.a" in session.outcome.message
    assert words in session.outcome.message


def test_the_marks_are_saved(tiny, tmp_path):
    session = written(tiny, record(a={"type": "integer"}), {"$.a": lambda state: 123})
    session.save(tmp_path / "run.json")
    assert pg.load_trace(tmp_path / "run.json") == session.trace
    assert [(s.chosen.token_bytes, s.callback) for s in session.steps if s.inserted] == [
        (b"1", "$.a"),
        (b"2", "$.a"),
        (b"3", "$.a"),
    ]


SHELF = record(
    name={"const": "Ann"},
    book=record(
        title={"const": "Up, {x}"}, value={"type": "string", "maxLength": 20}, n={"enum": [1, 7]}
    ),
)


@pytest.mark.parametrize(
    ("field", "kind", "text", "values"),
    [
        ("value", "constant", '"<b>"', {"<b>"}),
        ("value", "template", "{parent.name}: {title} {{}}", {"Ann: Up, {x} {}"}),
        (
            "value",
            "lookup",
            'parent.name,title,value\r\nann, "Up, {x}",007\r\nBob,Up,1\r\n',
            {"007"},
        ),
        ("value", "lookup", "\ufeffparent.name;value\nAnn;a\nAnn;b\n\n", {"a", "b"}),
        ("n", "lookup", "parent.name\tn\nAnn\t7", {7}),
        ("value", "lookup", 'title,value,\n"up,\xa0{x}",a,', {"a"}),
        ("n", "lookup", "parent.name,n\nBob,7", {1, 7}),
        ("value", "function", "shout", {"ANN"}),
    ],
)
def test_declared_callbacks(tiny_long, field, kind, text, values):
    functions = {"shout": lambda state: state.document["name"].upper()}
    callbacks = declared_callbacks([CallbackSource(f"$.book.{field}", kind, text)], functions)
    runs = [
        written(tiny_long, SHELF, callbacks, temperature=9.0, seed=n)
        for n in range(6 if len(values) > 1 else 1)
    ]
    assert {json.loads(run.text)["book"][field] for run in runs} == values


def test_a_template_reaches_fields_and_nothing_else(tiny_long):
    callbacks = declared_callbacks(
        [CallbackSource("$.book.value", "template", "{title.__class__}")]
    )
    assert "title.__class__ is not written" in written(tiny_long, SHELF, callbacks).outcome.message


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        ("constant", "hello", "not JSON"),
        ("lookup", "a,b\n1,2\n1,2,3", r"3 cells.*line 3"),
        ("lookup", "a,b", "header and at least one row"),
        ("lookup", "a,,\nb,c,\n1,2,3", "3 cells"),
        ("function", "os.system", "no function called"),
        ("python", "1", "no kind"),
    ],
)
def test_a_malformed_declaration_is_named(kind, text, words):
    with pytest.raises(pg.InputError, match=words):
        declared_callbacks([CallbackSource("$.a", kind, text)])


def test_answers_are_reused_though_the_function_would_now_say_otherwise(tiny_long):
    seen = []

    def growing(state):
        seen.append(len(seen))
        return seen

    schema, callbacks = record(a={"type": "array"}, b={"type": "array"}), {"$.*": growing}
    session = written(tiny_long, schema, callbacks)
    opened = pg.Session.from_trace(tiny_long, session.trace, callbacks=callbacks)
    for again in (session, opened):
        again.rewind(0)
        assert again.run() == '{"a":[0],"b":[0,1]}'
    assert len(seen) == 2


def test_a_first_word_that_is_a_property_is_not_the_roots_name(tiny_long):
    number = {"type": "integer"}
    schema = record(meta=record(id=number), id={"const": 1})
    assert (
        written(tiny_long, schema, {"meta.id": lambda state: 7}).text == '{"meta":{"id":7},"id":1}'
    )
    with pytest.raises(pg.ConstraintError, match="meta, id"):
        written(tiny_long, schema, {"mtea.id": print})


def test_explain_and_force_at_the_start_of_a_callbacks_value(tiny):
    schema = pg.JsonSchema(record(a={"type": "integer"}), "compact")
    session = pg.Session(tiny, schema, prompt="go", callbacks={"$.a": lambda state: 1 / 0})
    session.force('{"a":')
    assert "the callback there is asked first" in str(session.explain("7"))
    with pytest.raises(pg.RunStopped, match="ZeroDivisionError"):
        session.force("7")
    assert session.stop_reason == "error"
