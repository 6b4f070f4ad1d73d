import gc
import subprocess
import sys

from playground.hosts.cli.start_up import starting_up


def test_nothing_is_collected_while_starting_and_all_is_as_usual_afterwards():
    def collections():
        return sum(generation["collections"] for generation in gc.get_stats())

    thresholds = gc.get_threshold()
    with starting_up():
        before = collections()
        kept = [[] for _ in range(50_000)]
        assert collections() == before
    assert gc.get_threshold() == thresholds
    assert gc.get_freeze_count() > len(kept)
    gc.unfreeze()


def test_the_parser_of_iris_is_built_only_once_a_value_needs_it():
    program = """
import sys, playground as pg
for name, texts in (("date", ['"2024-02-29"']), ("iri", ['"http://é.example/ü"', '"a b"'])):
    schema = pg.JsonSchema({"type": "string", "format": name})
    print([schema.validation_error(text) is None for text in texts])
    print("rfc3987_syntax.syntax_helpers" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], encoding="utf-8")
    assert printed.splitlines() == ["[True]", "False", "[True, False]", "True"]
