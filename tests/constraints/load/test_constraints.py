"""Each messy form gives the constraint of its clean form, and valid input keeps its meaning."""

import json
import pprint
import textwrap
import warnings

import pytest
import yaml

import playground as pg
from playground.constraints.kinds import kind_of
from playground.constraints.load.constraints import LOADABLE_KINDS, load_constraint, load_text
from tests.oracles import CASES, constraint_of

SCHEMA = {
    "type": "object",
    "properties": {
        "site": {"type": "string", "pattern": r"^https://\d, }#", "description": "“Café” /* x */"},
        "answer": {"enum": ["no", "2024-01-01", "1.0", None, 1.5, "it's"]},
    },
    "additionalProperties": False,
}
JSON = json.dumps(SCHEMA, indent=2, ensure_ascii=False)
PYTHON = pprint.pformat(SCHEMA, sort_dicts=False)
YAML = yaml.safe_dump(SCHEMA, sort_keys=False, allow_unicode=True)
LARK = 'start: NAME ("," NAME)*\n  | "é"\nNAME: /[a-z]+/'
CLEAN = {
    "json": (JSON, pg.JsonSchema(SCHEMA)),
    "regex": (r"é[A-Z]{3} \d+", pg.Regex(r"é[A-Z]{3} \d+")),
    "lark": (LARK, pg.Grammar(LARK)),
    "choice": (" yes\nné", pg.Choice([" yes", "né"])),
    "sequence": ('[\n  "é",\n  {"regex": "b+"}\n]', pg.Sequence("é", pg.Regex("b+"))),
}
TOOL = {"name": "f", "description": "Does it.", "parameters": SCHEMA}
FORMAT = {"type": "json_schema", "json_schema": {"name": "x", "strict": True, "schema": SCHEMA}}


def meaning(constraint):
    if isinstance(constraint, pg.JsonSchema):
        return json.dumps(constraint.schema)  # The order of properties counts.
    return constraint.choices if isinstance(constraint, pg.Choice) else constraint.describe()


@pytest.fixture
def load(tmp_path):
    def load(text, name="a.txt", kind=None, encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_constraint(tmp_path / name, kind, **options)

    return load


@pytest.mark.parametrize("form", CLEAN)
@pytest.mark.parametrize(
    ("wrap", "encoding", "noted"),
    [
        ("{}", "utf-8-sig", "byte-order mark"),
        ("{}", "utf-16", "UTF-16"),
        ("{}", "utf-16-be", "UTF-16"),
        ("{}", "cp1252", "Windows-1252"),
        ("{}\r\n", "utf-8", "Carriage returns"),
        ("\n \n{}\n\n", "utf-8", "blank lines"),
        ("```\n{}\n```\n", "utf-8", "fence"),
        ("\n~~~~FORM\n{}\n~~~~", "utf-16", "fence"),
        ("Here it is:\n\n```FORM\n{}\n```\n\nThat is all.", "utf-8", "fence"),
    ],
)
def test_what_an_editor_or_a_chat_adds_changes_nothing(load, form, wrap, encoding, noted):
    text, clean = CLEAN[form]
    text = text.replace("\n", "\r\n") if "\r" in wrap else text
    for name in (f"a.{form}", f"A.{form.upper()}", "a.txt", "a.md"):
        loaded = load(wrap.replace("FORM", form).format(text), name, encoding=encoding)
        assert meaning(loaded) == meaning(clean)
        assert noted in " ".join(loaded.notes)


@pytest.mark.parametrize("form", CLEAN)
def test_a_clean_file_needs_no_note(load, form):
    assert load(CLEAN[form][0], f"a.{form}").notes == ()


@pytest.mark.parametrize("form", CLEAN)
def test_a_fence_takes_its_indentation_along(load, form):
    text, clean = CLEAN[form]
    assert meaning(load(textwrap.indent(f"```{form}\n{text}\n```", " " * 6))) == meaning(clean)


SCHEMA_FORMS = [
    (textwrap.indent(JSON, "\t"), "indentation"),
    (textwrap.indent(YAML, "  "), "YAML"),
    ('// It\'s "ours".\n' + JSON.replace("false", "false, /* no more */ # none"), "Comments"),
    (JSON.replace('"it\'s"', '"it\'s",'), "trailing commas"),
    (JSON.replace('"type"', "type"), "JSON5"),
    (JSON.replace('"type"', "“type”").replace("  ", "\xa0 "), "Curly"),
    (YAML.replace("type: object", "type:\xa0object"), "special spaces"),
    (f"const schema = {JSON};", "assignment"),
    (PYTHON, "Python"),
    (f"import json\n\nSCHEMA: dict = {PYTHON}  # It's ours.", "Python"),
    (f"# A comment\n---\n{YAML}", "YAML"),
    *(
        (write(envelope), path)
        for write in (json.dumps, repr, lambda value: yaml.safe_dump(value, sort_keys=False))
        for envelope, path in [
            (FORMAT, "field json_schema.schema"),
            (FORMAT["json_schema"], "field schema"),
            ({"model": "m", "messages": [], "response_format": FORMAT}, "response_format"),
            (TOOL, "field parameters"),
            ([{"type": "function", "function": TOOL}], "function.parameters"),
            ({"name": "f", "input_schema": SCHEMA}, "input_schema"),
            ({"extra_body": {"guided_json": JSON}}, "guided_json"),
        ]
    ),
    (f'"response_format": {json.dumps(FORMAT)},', "response_format"),
    (f"response_format={FORMAT!r},", "json_schema"),
]


@pytest.mark.parametrize(("text", "noted"), SCHEMA_FORMS, ids=range(len(SCHEMA_FORMS)))
def test_every_form_of_a_schema_is_the_same_schema(load, text, noted):
    for name in ("a.json", "a.txt", "a.yaml")[: 3 if noted == "YAML" else 2]:
        loaded = load(text, name)
        assert meaning(loaded) == json.dumps(SCHEMA)
        assert noted in " ".join(loaded.notes)


def test_a_tool_with_no_parameters_takes_an_empty_object(load):
    ping = {"type": "function", "function": {"name": "ping", "description": "Say hello."}}
    loaded = load(json.dumps(ping), "a.json")
    assert [pg.check(loaded, text).ok for text in ("{}", '{"a": 1}', "1")] == [True, False, False]
    with pytest.raises(pg.ConstraintError, match="There are 2 tools here"):
        load(json.dumps([ping, TOOL]), "a.json")


def test_a_result_leaves_the_schemas_options_to_the_editor():
    source = load_text(JSON).source
    assert (source.kind, source.source, source.whitespace) == ("json_schema", JSON, None)


def test_two_yaml_documents_are_refused_in_a_whole_sentence(load):
    with pytest.raises(pg.ConstraintError, match="expected a single document"):
        load("type: integer\n---\ntype: string", "a.yaml")


def test_yaml_keeps_as_texts_what_json_would(load):
    loaded = load("enum: [no, on, 2024-01-01, 012, 12:30, 1e3, ~, true]", "a.yml")
    assert loaded.schema == {"enum": ["no", "on", "2024-01-01", "012", "12:30", 1e3, None, True]}
    assert load(r"{const: 'a\\b'}", "a.yml").schema == {"const": r"a\\b"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_valid_input_keeps_its_meaning(load, case):
    try:
        clean = constraint_of(case)
    except pg.ConstraintError:
        assert case.get("may_refuse")
        return
    with warnings.catch_warnings(action="ignore"):
        loaded = load(clean.describe().source, kind=case["kind"], start=case.get("start"))
    if isinstance(clean, pg.Grammar):
        assert (loaded.source.strip(), loaded.start) == (clean.source.strip(), clean.start)
    else:
        assert meaning(loaded) == meaning(clean)


@pytest.mark.parametrize(
    "pattern",
    [
        " a",
        "  a",
        "a ",
        " ",
        '"[^"]*"',
        'r"[^"]*"',
        "[1, 2]",
        "{a}",
        "a: [0-9]+",
        "a\nb",
        "```.*```",
    ],
)
@pytest.mark.filterwarnings("ignore:.*white space")
def test_a_regex_is_taken_as_it_stands(load, pattern):
    assert load(pattern + "\n", "a.regex").pattern == pattern


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (r"/a\/b+/i", "(?i)a/b+"),
        ("/usr/", "usr"),
        ("  a+ ", "a+"),
        (r"`\d`", r"\d"),
        ("“[a-z]”", '"[a-z]"'),
    ],
)
def test_a_wrapping_that_is_a_valid_regex_stays_and_gets_an_offer(load, text, clean):
    with pytest.warns(UserWarning, match="Unwrap it|straight|Trim it"):
        assert load(text, "a.regex").pattern == text
    assert [offer.source.source for offer in load_text(text).offers] == [clean]


@pytest.mark.parametrize(
    ("text", "name", "clean"),
    [
        (r'r"\d+"', "a.py", r"\d+"),
        (r'NUMBER = re.compile(r"\d+", re.I | re.S)', "a.py", r"(?is)\d+"),
        ("```python\nr'a\\b'\n```", "a.md", r"a\b"),
        (r"const a = /\d+/gi;", "a.js", r"(?i)\d+"),
        (r"/(?<n>\d)/", "a.regex", r"(?P<n>\d)"),
        (r'r"(?i)a"', "a.regex", "(?i)a"),
    ],
)
def test_a_wrapping_that_cannot_be_content_comes_off(load, text, name, clean):
    loaded = load(text, name)
    assert loaded.pattern == clean
    assert "wrapping" in " ".join(loaded.notes)


@pytest.mark.parametrize(
    ("text", "start", "noted"),
    [
        (textwrap.indent(LARK, "    "), "start", "indentation"),
        (LARK.replace('","', "“,”"), "start", "Curly"),
        (f'grammar = r"""\n{LARK}\n"""', "start", "Python string"),
        ('name: NAME\n?names: name ("," name)*\nNAME: /[a-z]+/', "names", "starts from names"),
        ('list: item ("," item)*\nitem: /[a-z]+/ | "(" list ")"', "list", "starts from list"),
    ],
)
def test_every_form_of_a_grammar_is_the_same_grammar(load, text, start, noted):
    for name in ("a.lark", "a.txt"):
        loaded = load(text, name)
        assert (loaded.start, loaded.validation_error("a,bc")) == (start, None)
        assert loaded.validation_error("a,")
        assert noted in " ".join(loaded.notes)


def test_a_start_rule_that_is_named_is_taken_or_refused(load):
    for text in ('a: "x"\nb: "y"', 'a ::= "x"\nb ::= "y"'):
        assert pg.check(load(text, start="b"), "y")
        with pytest.raises(pg.ConstraintError, match="no rule called 'c'"):
            load(text, start="c")


def test_the_kind_comes_from_the_caller_the_extension_the_fence_and_the_content(load):
    text, fenced = '["a", "b"]', '```regex\n["a", "b"]\n```'
    assert type(load(text, "a.regex", "choice")) is pg.Choice
    assert type(load(fenced, "a.choice")) is pg.Choice
    assert type(load(fenced)) is pg.Regex
    assert type(load(text)) is type(load(text, "a.json")) is pg.Choice
    with pytest.warns(UserWarning, match="valid regex too"):
        assert type(load('name: "[a-z]+"')) is pg.Grammar


def test_each_loadable_kind_is_found_by_its_content_and_taken_by_its_name():
    samples = {kind_of(clean).name: text for text, clean in CLEAN.values()}
    assert samples.keys() == set(LOADABLE_KINDS)
    for kind, text in samples.items():
        assert kind_of(load_text(text).unwrap()).name == kind
        assert kind_of(load_text(text, kind).unwrap()).name == kind


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('{"type" "object"}', "json_schema"),
        ("type: object\n  x: y: z", "json_schema"),
        ('["a", "b" "c"]', "choice"),
        ("start: (a)+ nothing", "lark"),
        ("root ::= nothing", "lark"),
    ],
)
def test_a_broken_text_gets_the_error_of_its_own_kind_and_does_not_pass_for_a_regex(text, kind):
    result = load_text(text)
    assert (result.kind, result.constraint) == (kind, None)
    assert "Name its kind" in result.error.hint


def test_a_sample_gets_an_offer_of_its_schema(load):
    sample = '{"title": "Emma", "type": "novel", "year": 1815, "tags": [{"a": null}]}'
    with pytest.raises(pg.ConstraintError, match=r"sample document\. Infer a schema"):
        load(sample, "a.json")
    inferred = pg.JsonSchema(load_text(sample).offers[0].source.source)
    assert pg.check(inferred, sample)
    assert not pg.check(inferred, sample.replace("1815", '"x"'))


def test_a_misspelt_keyword_is_ignored_with_a_warning(load):
    text = '{"properties": {"requierd": {"type": "string", "max_length": 1}}}'
    with pytest.warns(UserWarning, match="'max_length' is no keyword.*'maxLength' meant") as said:
        assert pg.check(load(text), '{"requierd": "long"}')
    assert len(said) == 1
    assert load_text(text).offers[0].source.source == text.replace("max_length", "maxLength")


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (r'r"\d+"', "a.regex", r"ambiguous(.|\n)*Unwrap it: \\d\+"),
        ('a: "x"\nb: "y"', "a.lark", "any of a, b"),
        ('a: "x" | "(" a b ")"\nb: a\nspare: "y"', "a.lark", "any of a, spare"),
        (json.dumps([TOOL, TOOL | {"name": "g"}]), "a.json", "2 tools.*f, g"),
        ('{"name": "Maria", "age": 34}', "a.json", "no schema.*name, age"),
        ('{"age": {"type": "integer"}}', "a.json", "(?s)no schema.*Put them in an object"),
        ('\n```json\n  {// a\n   "type" 1}\n```', "a.md", "line 4, column 11"),
        (r'{"pattern": "\d", type: "string"}', "a.json", "backslash is written twice"),
        ("{'enum': ['a' 'b']}", "a.json", "no comma"),
        ("{'type': __import__('os').name}", "a.py", "not JSON"),
        ("type: !!python/name:os.system", "a.yaml", "YAML tag"),
        ("items:\n\ttype: string", "a.yaml", "with a tab.*line 2"),
        ("a: &a [*a]", "a.yaml", "nesting"),
        ("[" * 5000 + "]" * 5000, "a.json", "nest"),
        ("```\na\n```\n```\nb\n```", "a.md", "several Markdown fences"),
        ("a|b\n[cd]", "a.txt", "kind is in doubt"),
        ('{"format": "decoding-playground-run"}', "a.json", "saved run"),
        ("\n\n", "a.regex", "empty"),
        ("a\x00\x00\x01b", "a.regex", "not text"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_ambiguous_or_broken_is_named(load, text, name, words):
    with pytest.raises(pg.ConstraintError, match=words):
        load(text, name)


def test_a_missing_file_and_an_unknown_kind_are_named(load, tmp_path):
    with pytest.raises(pg.ConstraintError, match="No such file"):
        load_constraint(tmp_path / "a.json")
    with pytest.raises(pg.ConstraintError, match="no kind 'xml'"):
        load("a", kind="xml")
