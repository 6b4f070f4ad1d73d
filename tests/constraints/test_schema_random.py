"""Seeded random schemas, against jsonschema. Set ROUNDS for a longer search."""

import json
import os
import random
from fractions import Fraction

import pytest

import playground as pg
from playground.constraints.schema.formats import FORMAT_PATTERNS
from playground.engines.compiler import compile_anew
from tests.oracles import accepts, allowed, bytes_and, random_walk, schema_oracle, texts_over

ROUNDS = int(os.environ.get("ROUNDS", "60"))
VOCABULARY = bytes_and(
    '":', '",', '"}', "]}", '{"', "null", "true", "10", ".5", *['"'] * 40, *"]}" * 60
)
NAMES = ["a", "b", "ab"]
SCALARS = [None, True, False, 0, 1, -2, 3, 10, 0.5, -1.25, "", "a", "ab", "b\n", 'é"']


def random_schema(rng, depth=2):
    if rng.random() < 0.1:
        return rng.random() < 0.7

    def inner():
        return random_schema(rng, depth - 1)

    keywords = {
        "type": lambda: rng.sample(
            ["null", "boolean", "integer", "number", "string", "array", "object"], 3
        ),
        "enum": lambda: rng.sample([*SCALARS, [1], {"a": 1}], 5),
        "minimum": lambda: rng.choice([-2, 0, 0.5]),
        "exclusiveMaximum": lambda: rng.choice([0, 1, 10]),
        "multipleOf": lambda: rng.choice([2, 3, 0.5]),
        "minLength": lambda: rng.randint(1, 2),
        "maxLength": lambda: rng.randint(0, 2),
        "pattern": lambda: rng.choice(["^a", "b$", '"', "^(?!ab)", r"^\w+$"]),
        "required": lambda: rng.sample(NAMES, 1),
        "minItems": lambda: rng.randint(1, 2),
        "maxItems": lambda: rng.randint(0, 2),
        "minProperties": lambda: rng.randint(1, 2),
        "maxProperties": lambda: rng.randint(0, 2),
    }
    if depth:
        keywords |= {
            "properties": lambda: {name: inner() for name in rng.sample(NAMES, 2)},
            "additionalProperties": lambda: rng.choice([False, inner()]),
            "patternProperties": lambda: {
                p: inner() for p in rng.sample(["^a", "b$"], rng.randint(1, 2))
            },
            "propertyNames": lambda: rng.choice([{"maxLength": 1}, {"enum": ["a", "ab"]}]),
            "items": inner,
            "not": inner,
            "if": inner,
            "then": inner,
            "else": inner,
            "contains": inner,
            "uniqueItems": lambda: True,
            "dependentRequired": lambda: {"a": ["b"]},
            "dependentSchemas": lambda: {"b": inner()},
            "unevaluatedProperties": lambda: rng.choice([False, inner()]),
            "unevaluatedItems": lambda: rng.choice([False, inner()]),
            "prefixItems": lambda: [inner() for _ in range(rng.randint(1, 2))],
            "allOf": lambda: [inner(), inner()],
            "anyOf": lambda: [inner(), inner()],
            "oneOf": lambda: [inner(), inner()],
        }
    names = rng.sample(sorted(keywords), rng.randint(1, 2 + depth))
    return {name: keywords[name]() for name in names + ["then"] * ("if" in names)}


def spellings_of_a_random_value(rng, depth=2):
    """One value, in every order of its properties."""
    kind = rng.random() if depth else 0
    if kind < 0.4:
        return [json.dumps(rng.choice(SCALARS), ensure_ascii=False)]
    members = [spellings_of_a_random_value(rng, depth - 1) for _ in range(rng.randint(0, 2))]
    brackets = "[]" if kind < 0.65 else "{}"
    if brackets == "{}":
        members = [
            [f'"{n}":{m}' for m in ms] for n, ms in zip(rng.sample(NAMES, 2), members, strict=False)
        ]
    insides = members[0] if members else [""]
    if len(members) == 2:
        insides = [f"{a},{b}" for a in members[0] for b in members[1]]
        insides += [f"{b},{a}" for a in members[0] for b in members[1] if brackets == "{}"]
    return [brackets[0] + inside + brackets[1] for inside in insides]


@pytest.mark.parametrize("first_seed", range(0, ROUNDS * 2, ROUNDS // 2))
def test_random_schemas_mean_what_jsonschema_means(first_seed):
    taken = finished = 0
    for seed in range(first_seed, first_seed + ROUNDS // 2):
        rng = random.Random(seed)
        schema = random_schema(rng)
        print(seed, json.dumps(schema))
        oracle, constraint = (
            schema_oracle(schema),
            pg.JsonSchema(schema, "compact", any_order=seed % 4 == 0),
        )
        drawn = (tuple(spellings_of_a_random_value(rng)) for _ in range(60))
        values = list(dict.fromkeys(drawn))
        try:
            own = pg.compile(constraint, VOCABULARY)
            peer = pg.compile(constraint, VOCABULARY, "csd") if own.exact else own
        except pg.ConstraintError:
            assert not any(oracle(texts[0]) for texts in values)
            continue
        taken += 1
        for texts in values:
            assert any(accepts(own, text) for text in texts) == oracle(texts[0]), texts
            assert not constraint.any_order or all(accepts(own, t) == oracle(t) for t in texts), (
                texts
            )
            verdict = pg.check(constraint, texts[0])
            assert verdict.ok == accepts(own, texts[0])
            assert verdict.reason
            assert_engines_agree(own, peer, texts[0])
        walks = [text for _ in range(5) if (text := random_walk(own, rng, 100)) is not None]
        assert [text for text in walks if not oracle(text)] == []
        finished += len(walks)
    assert taken > ROUNDS / 4
    assert finished > 3 * taken


def random_logic(rng, parts):
    """Combines a few parts again and again, so that a term often meets one and fails its copy."""
    for _ in range(4):
        first, second = rng.choices(parts, k=2)
        parts.append(
            rng.choice(
                [
                    {"not": first},
                    {rng.choice(["allOf", "anyOf", "oneOf"]): [first, second]},
                    {"oneOf": [first, {"allOf": [first, second]}]},
                    {"if": first, "then": second},
                ]
            )
        )
    return parts[-1]


@pytest.mark.parametrize("work", [0, 20, 3000])
def test_random_logic_means_the_same_under_any_budget(work, monkeypatch):
    monkeypatch.setattr("playground.constraints.schema.constraint.BASE_WORK", work)
    monkeypatch.setattr("playground.constraints.schema.builder.WORK_PER_SUBSCHEMA", 0)
    texts = [f'{{"a":{number}}}' for number in range(6)]
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        listed = [{"anyOf": [{"const": n} for n in rng.sample(range(6), 3)]} for _ in range(2)]
        parts = [*listed, {"not": {"minimum": 3}}]
        sides = [{"properties": {"a": random_logic(rng, parts)}} for _ in range(rng.randint(1, 2))]
        schema = {"allOf": sides}
        matcher = compile_anew(pg.JsonSchema(schema), VOCABULARY)
        verdicts = [accepts(matcher, text) for text in texts]
        assert verdicts == list(map(schema_oracle(schema), texts)), schema


def assert_engines_agree(own, peer, text):
    own, peer = own.fork(), peer.fork()
    for byte in text.encode():
        assert allowed(own) == allowed(peer), text
        if not (own.try_advance(byte + 2) and peer.try_advance(byte + 2)):
            return


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_random_bounds_admit_exactly_the_numbers_between_them(kind):
    texts = [str(n) for n in range(-130, 131)] + [
        f"{n / 100:.{d}f}" for n in range(-210, 211, 3) for d in (1, 2, 3)
    ]
    taken = 0
    for seed in range(ROUNDS // 2):
        rng = random.Random(seed)
        limits = sorted(
            rng.choice([rng.randint(-125, 125), rng.randint(-200, 200) / 100, 0]) for _ in range(2)
        )
        names = (
            rng.choice(["minimum", "exclusiveMinimum", "title"]),
            rng.choice(["maximum", "exclusiveMaximum"]),
        )
        schema = {
            "type": kind,
            **{n: v for n, v in zip(names, limits, strict=True) if n != "title"},
        }
        if kind == "integer" and rng.random() < 0.4:
            schema["multipleOf"] = rng.choice([3, 7, 20])
        oracle = schema_oracle(schema)
        spelt = [
            t
            for t in texts
            if (kind == "number" or "." not in t) and not (t[0] == "-" and float(t) == 0)
        ]
        try:
            matcher = pg.compile(pg.JsonSchema(schema), VOCABULARY)
        except pg.ConstraintError:
            assert not any(map(oracle, spelt)), schema
            continue
        assert [t for t in spelt if accepts(matcher, t) != oracle(t)] == [], schema
        taken += 1
    assert taken > ROUNDS / 4


@pytest.mark.parametrize(
    ("bounds", "text"),
    [
        ({"exclusiveMaximum": 1}, "0.9999999999999999"),
        ({"exclusiveMaximum": 1}, "0.99999999999999999999"),
        ({"exclusiveMinimum": 0}, "0." + "0" * 300 + "1"),
        ({"exclusiveMinimum": 0}, "0." + "0" * 400 + "1"),
        ({"exclusiveMinimum": 0.1}, "0.10000000000000000001"),
        ({"maximum": 1.7976931348623157e308}, "9" * 308),
        ({"maximum": 1.7976931348623157e308}, "9" * 309),
        ({"maximum": 2**63 - 1}, str(2**63)),
        ({"maximum": 2**63 - 1}, f"{2**63 - 1}.0"),
        ({"minimum": 0, "maximum": 1, "multipleOf": 0.01}, "0.07"),
        ({"minimum": 0, "maximum": 1, "multipleOf": 0.01}, "0.080"),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.parametrize("engine", ["llguidance", "csd"])
def test_numbers_are_judged_as_the_floats_that_they_become(bounds, text, engine):
    schema = {"type": "number", **bounds}
    assert accepts(pg.compile(pg.JsonSchema(schema), VOCABULARY, engine), text) == schema_oracle(
        schema
    )(text)


@pytest.mark.parametrize("step", [0.01, 0.001, 0.1, 0.05, 0.25, 0.3, 1.5, 2.5, 0.07, 1 / 64, 1e-30])
@pytest.mark.parametrize("bounds", [{}, {"minimum": -1.2, "exclusiveMaximum": 20}], ids=len)
@pytest.mark.parametrize("engine", ["auto", "csd"])
def test_a_decimal_step_has_an_exact_mask(step, bounds, engine):
    schema = {"type": "number", "multipleOf": step, **bounds}
    constraint, oracle = pg.JsonSchema(schema), schema_oracle(schema)
    matcher = pg.compile(constraint, VOCABULARY, engine)
    assert matcher.exact
    rng = random.Random(0)
    values = [rng.randint(-300, 2500) * rng.choice([step, 0.01, 0.005]) for _ in range(100)]
    texts = [f"{value:.{rng.randint(0, 7)}f}" for value in values] + ["19.99", "0.07", "3", "0.0"]
    for text in (text for text in texts if text[0] != "-" or float(text)):
        is_valid = constraint.validation_error(text) is None
        assert accepts(matcher, text) == is_valid == oracle(text), text


@pytest.mark.parametrize(
    ("schema", "text", "valid"),
    [
        ({"type": "integer", "multipleOf": 0.123456789}, "5563423783404267", False),
        ({"type": "integer", "multipleOf": 1.5}, "9", True),
        ({"type": "integer", "multipleOf": 1.5}, "10", False),
        ({"type": "integer", "multipleOf": 3.0}, str(3 * 10**20 + 3), True),
        ({"allOf": [{"multipleOf": 0.04}, {"multipleOf": 0.1}]}, "0.6", True),
        ({"allOf": [{"multipleOf": 0.04}, {"multipleOf": 0.1}]}, "0.5", False),
        ({"multipleOf": 0.25}, "1125899906842624.25", False),  # As a float, it ends in .2.
        ({"multipleOf": 0.1237, "minimum": 0, "maximum": 9}, "0.3711", True),
        ({"multipleOf": 0.1237}, "0.3712", False),
        ({"not": {"multipleOf": 0.01}}, "19.99", False),
        ({"enum": [0.07, 0.075], "multipleOf": 0.01}, "0.07", True),
    ],
)
def test_multiple_of_is_decimal_arithmetic_everywhere(schema, text, valid):
    assert accepts(pg.compile(pg.JsonSchema(schema), VOCABULARY), text) == valid
    assert schema_oracle(schema)(text) == valid


SAMPLES = {
    "date": ["2024-02-29", "1900-02-28", "2000-02-29", "0001-12-31"],
    "time": ["23:59:59.5+01:30", "00:00:00z"],
    "date-time": ["2024-04-30T12:00:00Z"],
    "duration": ["P1Y2M3DT4H5M6.5S", "P2W", "PT1M"],
    "email": ["a@b.c"],
    "idn-email": ["é@b"],
    "hostname": ["a-1.example.com.", "x" * 63],
    "ipv4": ["255.0.10.199"],
    "ipv6": ["::", "1:2:3:4:5:6:7:8", "fe80::1:1.2.3.4", "1:2:3:4:5:6:7::"],
    "uri": ["https://u:p@[::1]:80/a/%20?q=/#f", "urn:a:b", "file:///a"],
    "uri-reference": ["../a?b", "//h/a", "a:b", ""],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
    "json-pointer": ["", "/a~1b//"],
    "relative-json-pointer": ["0#", "12/a"],
}


@pytest.mark.parametrize("name", FORMAT_PATTERNS)
def test_a_format_agrees_with_its_checker_around_its_samples(name):
    schema = {"type": "string", "format": name}
    matcher, oracle, rng = (
        pg.compile(pg.JsonSchema(schema), VOCABULARY),
        schema_oracle(schema),
        random.Random(0),
    )
    for sample in SAMPLES[name]:
        assert accepts(matcher, json.dumps(sample, ensure_ascii=False))
        for _ in range(150):
            place = rng.randint(0, len(sample))
            edit = rng.choice(list(texts_over("01239:/.a", 1)))
            text = json.dumps(
                sample[:place] + edit + sample[place + rng.randint(0, 1) :], ensure_ascii=False
            )
            # The checkers of these two let through text that is plainly not of the format.
            lax = name in ("duration", "uuid") and oracle(text)
            assert lax or accepts(matcher, text) == oracle(text), text
    walks = [text for _ in range(20) if (text := random_walk(matcher, rng, 300)) is not None]
    assert len(walks) >= 5
    assert [text for text in walks if not oracle(text)] == []


@pytest.mark.parametrize("step", [3, 7, 1024, 0.3, 0.0007])
@pytest.mark.parametrize("text", ["3e999", "421071e05188", "-1E+400", "0.07e400", "2.5e309"])
def test_a_number_beyond_the_floats_is_a_multiple_as_in_decimal_arithmetic(text, step):
    is_multiple = Fraction(text) % Fraction(str(step)) == 0
    others = pg.JsonSchema({"type": "number", "not": {"multipleOf": step}})
    assert (others.validation_error(text) is None) == (not is_multiple)
    assert not (is_multiple and accepts(pg.compile(others, VOCABULARY), text))
