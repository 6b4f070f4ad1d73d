"""Seeded texts in the shipped grammars and `config.lark`, shaped like what people write."""

from __future__ import annotations

import json
import random
from collections.abc import Callable
from typing import Any

WORDS = (
    *("name", "total", "price", "user_id", "items", "count", "city", "status", "value", "result"),
    *("created_at", "x", "i", "data", "email", "score", "weights", "title", "amount", "config"),
    *("maxRetries", "node", "parent", "offset", "length", "index_2", "label", "Region", "ratio"),
)


def _number(rng: random.Random) -> int | float:
    return rng.choice([rng.randrange(10), rng.randrange(5000), round(rng.random() * 100, 2)])


def _phrase(rng: random.Random) -> str:
    return " ".join(rng.choices([*WORDS, "the", "of", "Zoë", "and"], k=rng.randint(1, 5)))


def json_text(rng: random.Random) -> str:
    def value(depth: int) -> Any:
        kind = rng.random() if depth else 1
        if kind < 0.2:
            return record(depth - 1)
        if kind < 0.35:
            return [value(depth - 1) for _ in range(rng.randint(0, 4))]
        return rng.choice(
            [_phrase(rng), _phrase(rng), _number(rng), rng.choice([True, False, None])]
        )

    def record(depth: int) -> dict[str, Any]:
        return {key: value(depth) for key in rng.sample(WORDS, rng.randint(2, 6))}

    return json.dumps(record(3), ensure_ascii=False, indent=rng.choice([None, 2]))


def sql_text(rng: random.Random) -> str:
    def column() -> str:
        return rng.choice(["", "", "a.", "T1."]) + rng.choice(WORDS)

    def condition(depth: int = 2) -> str:
        if depth and rng.random() < 0.5:
            both = condition(depth - 1) + rng.choice([" AND ", " OR "]) + condition(depth - 1)
            return rng.choice([both, f"({both})"])
        right = rng.choice([column(), _number(rng), f"'{_phrase(rng)}'"])
        return f"{column()} {rng.choice(['=', '<', '>=', 'LIKE'])} {right}"

    results = (
        rng.choice([column(), column(), f"MAX({column()})"]) for _ in range(rng.randint(1, 4))
    )
    clauses = [
        f" JOIN {rng.choice(WORDS)} AS T1 ON {column()} = {column()}",
        f" WHERE {condition()}",
        f" GROUP BY {column()}",
        f" ORDER BY {column()} DESC",
        f" LIMIT {rng.randrange(200)}",
    ]
    chosen = "".join(clause for clause in clauses if rng.random() < 0.6)
    return f"SELECT {', '.join(results)} FROM {rng.choice(WORDS)} a{chosen};"


def expression_text(rng: random.Random) -> str:
    def operand(depth: int) -> str:
        kind = rng.random() if depth else rng.random() / 2
        if kind < 0.5:
            return rng.choice([*rng.sample(WORDS, 3), str(_number(rng)), f"'{_phrase(rng)}'"])
        name, inner = rng.choice(WORDS), [chain(depth - 1) for _ in range(rng.randint(1, 2))]
        listed = ", ".join(inner)
        forms = f"{name}({listed})", f"{name}[{inner[0]}]", f"({inner[0]})", f"[{listed}]"
        return rng.choice([*forms, f"{name}.{rng.choice(WORDS)}"])

    def chain(depth: int) -> str:
        operators = " + ", " - ", " * ", " / ", " ** ", " == ", " < ", " and ", " or not ", " in "
        rest = (rng.choice(operators) + operand(depth) for _ in range(rng.randint(0, 2)))
        return operand(depth) + "".join(rest)

    return f"{chain(3)} if {chain(2)} else {chain(2)}"


def config_text(rng: random.Random) -> str:
    def value(depth: int) -> str:
        if depth and rng.random() < 0.25:
            return f"[{', '.join(value(depth - 1) for _ in range(rng.randint(0, 4)))}]"
        return rng.choice([f'"{_phrase(rng)}"', str(_number(rng)), rng.choice(["true", "false"])])

    def entries() -> str:
        return "".join(f"{key} = {value(2)}\n" for key in rng.sample(WORDS, rng.randint(2, 5)))

    tables = (f"\n[{name}]\n{entries()}" for name in rng.sample(WORDS, rng.randint(0, 3)))
    return f"# {_phrase(rng)}\n{entries()}{''.join(tables)}"


TEXTS: dict[str, Callable[[random.Random], str]] = {
    "json": json_text,
    "sql": sql_text,
    "expression": expression_text,
    "config": config_text,
}


def long_text(grammar: str, rng: random.Random, parts: int) -> str:
    """One text of many like parts, so that its start and its end do the same kind of work."""
    texts = [TEXTS[grammar](rng) for _ in range(parts)]
    if grammar == "config":
        return "".join(texts)
    if grammar != "sql":
        return f"[{', '.join(texts)}]"
    wheres = (text.partition(" WHERE ")[2].rstrip(";") for text in texts)
    conditions = (w.split(" GROUP")[0].split(" ORDER")[0].split(" LIMIT")[0] for w in wheres)
    return f"SELECT * FROM items WHERE {' AND '.join(filter(None, conditions))};"
