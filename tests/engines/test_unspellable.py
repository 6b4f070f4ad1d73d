import pytest

import playground as pg


@pytest.mark.parametrize(
    ("constraint", "named"),
    [
        (pg.Regex("a[{}]"), "any of the class '{' … '}'."),
        (pg.Sequence(pg.Regex("a+"), "\n", pg.Choice(["~"])), "'\\n', '~'."),
        (pg.Sequence(pg.Regex("a+"), pg.AnyOf(pg.Regex("~"), pg.Regex("b"))), "'~'."),
        (pg.Sequence(pg.Text(until="\n"), pg.Regex("[b~]")), None),
        (pg.Sequence("<go>", pg.Regex("a")), None),
    ],
)
def test_the_note_covers_classes_and_the_parts_of_a_sequence(constraint, named):
    vocabulary = pg.Vocabulary([b"", b"a", b"b", b""], [0], special_names={3: "<go>"})
    notes = [note for note in pg.compile(constraint, vocabulary).notes if "spells" in note]
    expected = f"No token of this model spells {named} A text that needs it meets a dead end."
    assert notes == ([expected] if named else [])
