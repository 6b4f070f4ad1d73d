"""Ways to damage a text: blindly, by pieces of its own language, and as a JSON tree; and a file."""

import json
import random
import re

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.){0,30}"|\\.|\w+|\s+|.', re.DOTALL)
ODD = [*"\x00\t\n\r\x0b\x1c\x7f\x85\xa0ſKİß²٣é“”’\u2028\ufeff\ud800\U0010ffff😀\"'\\ -0", "9" * 30]
VALUES = [
    *(True, False, None, 0, 1, 2, 3, -1, 1.0, -0.0, 0.5, 0.1, 1e-320, 1e308, 10**30, 10**400),
    *("", "a", "é", "\ud800", "#", "#/", "#a", "#/$defs/a", "#/properties/a", "#/enum/0", "(", "%"),
    *("^a", "a$", "^[ab]+$", r"\b", r"(a)\1", "date", "uri", "regex", "email", "integer", "string"),
    *("object", "array", "number", "null", [], [1], [1, 1.0], ["a"], ["a", "b"], [[]], [{}], {}),
    *({"a": 1}, {"a": ["b"]}, {"a": {}}, {"a": False}, [True, False], ["string", "null"]),
    *(f"http://json-schema.org/draft-0{number}/schema#" for number in (3, 4, 6, 7)),
    "https://json-schema.org/draft/2019-09/schema",
]
KEYWORDS = re.findall(
    r"\S+",
    """type enum const format pattern minLength maxLength minimum maximum exclusiveMinimum
    exclusiveMaximum multipleOf items prefixItems additionalItems contains minContains maxContains
    minItems maxItems uniqueItems unevaluatedItems properties patternProperties propertyNames
    additionalProperties unevaluatedProperties required minProperties maxProperties dependencies
    dependentRequired dependentSchemas allOf anyOf oneOf not if then else $ref $defs definitions $id
    id $anchor $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor $schema a b""",
)


def mutated_text(rng, text, others, words):
    tokens = _TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 2, 3, 6])):
        start = rng.randint(0, len(tokens))
        end = start + rng.choice([0, 0, 1, 1, 2, 5])
        donor = _TOKEN.findall(rng.choice(others))
        place = rng.randint(0, len(donor))
        tokens[start:end] = rng.choice(
            [
                *([rng.choice(words)], [rng.choice(words)], rng.choices(words, k=2)),
                *([], [rng.choice(ODD)], donor[place : place + rng.randint(1, 9)]),
                tokens[start:end] * rng.choice([2, 3, 40]),
            ]
        )
    return "".join(tokens)


def mutated_json(rng, text, others, keys):
    """Without `keys`, it is a schema. With them it is a record, whose values change more often."""
    root = [json.loads(text)]
    for _ in range(rng.choice([1, 1, 2, 3, 5])):
        holder = rng.choice(list(_containers(root[0])) or [root])
        part = rng.choice(list(_containers([json.loads(rng.choice(others))]))[1:] or [{}])
        value = json.loads(json.dumps(rng.choice([*rng.sample(VALUES, 3), part, [part], root[0]])))
        places = list(holder) if isinstance(holder, dict) else list(range(len(holder)))
        choice = rng.random()
        if places and choice < 0.1 and holder is not root:
            del holder[rng.choice(places)]
        elif places and choice < (0.8 if keys else 0.3):
            holder[rng.choice(places)] = value
        elif isinstance(holder, list):
            holder.append(value)
        elif choice < (0.9 if keys else 0.5) and isinstance(part, dict):
            holder.update(part)
        else:
            holder[rng.choice(keys or KEYWORDS)] = value
    return json.dumps(root[0])


def damaged_bytes(data, edits, within=None):
    """Each word of `edits` seeds one change, so that a short text stands for a damaged file."""
    data = bytearray(data)
    for word in edits.split():
        rng = random.Random(ascii(word))
        place = rng.randrange(min(len(data), within or len(data)) + 1)
        end = rng.choice([place, place + 1, place + 1, place + 1, place + 1, place + 4, None])
        data[place:end] = [rng.choice([0, 1, 127, 255, rng.randrange(256)])]
    return bytes(data)


def _containers(value):
    if isinstance(value, dict | list):
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from _containers(member)


def shrunk(text, still_fails):
    """Drop ever smaller runs of tokens while the text fails as it did."""
    tokens = _TOKEN.findall(text)
    for size in (size for size in (256, 64, 16, 8, 6, 5, 4, 3, 2, 1) if size < len(tokens)):
        start = 0
        while start < len(tokens):
            shorter = tokens[:start] + tokens[start + size :]
            if still_fails("".join(shorter)):
                tokens = shorter
            else:
                start += max(1, size // 8)
    return "".join(tokens)
