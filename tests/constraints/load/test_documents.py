import json

import pytest

import playground as pg
from playground.constraints.load.documents import (
    Columns,
    load_documents,
    read_document_file,
    read_documents,
)
from playground.core.limits import limits

DOCUMENTS = [
    {"title": "Café", "text": 'Open at 8; closed, "mostly", on Mondays.'},
    {"title": "Pool", "text": "It costs 5 €."},
]
QUOTED = '"Open at 8; closed, ""mostly"", on Mondays."'
CSV = f"title,text\nCafé,{QUOTED}\nPool,It costs 5 €.\n"
LINES = "\n".join(json.dumps(document, ensure_ascii=False) for document in DOCUMENTS)
MARKDOWN = "\n".join(f"# {d['title']}\n\n{d['text']}\n" for d in DOCUMENTS)
FORMS = [
    ("a.json", json.dumps(DOCUMENTS)),
    ("a.json", json.dumps({"version": 1, "documents": DOCUMENTS}, indent=2)),
    ("a.JSONL", f"\n{LINES}\n\n"),
    ("a.json", LINES),
    ("a.txt", LINES),
    ("a.jsonl", f"```json\n// Ours.\n{LINES}\n```"),
    ("", f"```\n{LINES}\n```"),
    ("a.csv", f"```csv\n{CSV}```\n"),
    ("a.jsonl", LINES.replace('"text"', '"Content"').replace('"title"', '"id": 7, "Title"')),
    ("a.md", MARKDOWN),
    ("", MARKDOWN.replace("# ", "## ")),
    (
        "a.md",
        "|title|text|\n|-|-|\n" + "\n".join("|{title}|{text}|".format(**d) for d in DOCUMENTS),
    ),
    ("a.csv", CSV),
    ("", CSV),
    ("a.csv", f"Opening hours, 2024\n\n{CSV},\n"),
    ("a.csv", f"Text,,\n,Title,Text\n0,Café,{QUOTED}\n1,Pool,It costs 5 €.\n"),
    ("a.csv", f"sep=;\ntext;year;title;\n{QUOTED};1,5;Café;\nIt costs 5 €.;2,5;Pool;\n"),
    ("a.tsv", "title\ttext\n" + "\n".join("{title}\t{text}".format(**d) for d in DOCUMENTS)),
    ("a.csv", "title | text\n" + "\n".join("{title} | {text}".format(**d) for d in DOCUMENTS)),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(("name", "text"), FORMS)
def test_every_form_gives_the_same_documents(tmp_path, name, text, encoding):
    path = tmp_path / (name or "pasted")
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_documents(path) == DOCUMENTS


@pytest.mark.parametrize(
    "text",
    [
        "Dear all,\nthe pool, and the café,\nare shut.",
        "[1] is a reference.",
        "[1, 2]",
        "name, text and age\nare asked for.",
        "```\n# no heading\n```",
        "Hello, world\nGoodbye, moon\nSee you, later",
        "1,5\n2,5\n3,5",
        "|a|b|\n|-|-|\n|1|2|\n|3|4|\n\nThat is all.",
    ],
)
def test_prose_stays_one_document(text):
    assert read_documents(text + "\n", "note.md") == [{"title": "note", "text": text}]


def test_markdown_keeps_its_lower_headings_and_what_comes_before_the_first():
    assert read_documents("Hello\n# A\none\n## B\ntwo", "x.md") == [
        {"title": "x", "text": "Hello"},
        {"title": "A", "text": "one\n## B\ntwo"},
    ]
    assert read_documents('---\ntitle: "A"\n---\none') == [{"title": "A", "text": "one"}]


def test_what_was_assumed_is_noted():
    notes = []
    read_documents("Hours\ntitle;text;year\nA;b;1", "a.csv", notes)
    assert [w for w in ("semicolons", "line 2", "Left out: year") if w not in " ".join(notes)] == []


@pytest.mark.parametrize("name", ["post.json", ""])
def test_one_document_is_not_taken_for_the_list_that_it_holds(name):
    post = {"title": "Hours", "Body": "We open at 9.", "comments": [{"text": "Thanks!"}]}
    assert read_documents(json.dumps(post), name) == [{"title": "Hours", "text": "We open at 9."}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "product,price,stock\nTea,2,\nUrn,30,4"),
        ("a.csv", "Our shop\n\nproduct;price;stock\nTea;2;\n;;\nUrn;30;4\nTotal;32;4"),
        ("", "product,price,stock\nTea,2,\nUrn,30,4"),
        ("", "product\tprice\tstock\nTea\t2\t\nUrn\t30\t4"),
        ("", "| product | price | stock |\n|-|-|-|\n| Tea | 2 | |\n| Urn | 30 | 4 |"),
        ("a.json", '[{"product": "Tea", "price": 2}, {"product": "Urn", "price": 30, "stock": 4}]'),
    ],
)
def test_with_no_text_column_each_row_is_a_document(name, text):
    assert read_documents(text, name) == [
        {"title": "Tea", "text": "product: Tea\nprice: 2"},
        {"title": "Urn", "text": "product: Urn\nprice: 30\nstock: 4"},
    ]


def test_the_columns_can_be_chosen():
    def read(columns):
        return read_document_file("question,answer\nWhen?,At 9.", "a.csv", [], (), columns)

    assert read(None).columns == Columns((0, 1), 0)
    assert read(Columns((1,), 0)).documents == [{"title": "When?", "text": "At 9."}]
    assert read(Columns((0,), None)).documents == [{"title": "Document 1", "text": "When?"}]
    for columns in (Columns((), 0), Columns((2,), 0), Columns((0,), -1)):
        with pytest.raises(pg.InputError, match="Choose at least one"):
            read(columns)


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("a.csv", "title,text\nA,b\nC, \nE,f", "line 3"),
        ("a.jsonl", '{"text": "b"}\n{}\n{"text": "f"}', "line 2"),
        ("a.json", '["b", null, "", {"text": null}, "f"]', "record 2, record 3, record 4"),
    ],
)
def test_an_empty_record_is_skipped_and_named(name, text, place):
    notes = []
    assert [document["text"] for document in read_documents(text, name, notes)] == ["b", "f"]
    assert f"Skipped for having no text: {place}." in notes


def test_documents_with_no_title_are_numbered_on_from_the_others():
    assert read_documents("Tea.", titles=["Café"])[0]["title"] == "Document 2"
    added = read_documents('["a", "b"]', titles=["Document 2"])
    assert [document["title"] for document in added] == ["Document 3", "Document 4"]


def test_a_long_cell_is_read():
    assert len(read_documents("text\n" + "a" * 200_000, "a.csv")[0]["text"]) == 200_000


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.csv", b"title,text\nA,b\nC,d, e", r"3 cells.*line 3"),
        ("a.csv", b'title,text\nA,"b\nC,d', r"never closed.*line 2"),
        ("a.csv", b"title,text,Text \nA,,c", r"has no text.*line 2"),
        ("a.csv", b"title,TEXT,Text\nA,b,c", "2 columns called text"),
        ("a.jsonl", b'{"text": "a"}\n{"text": b}', "line 2"),
        ("a.jsonl", b'{"text": "a"}\n\n7', r"Record 2.*line 3"),
        ("a.json", b"[]", "no documents"),
        ("a.txt", b" \n", "no text"),
        ("a.xlsx", b"PK\x03\x04abc", "not text"),
        ("a.txt", "abc".encode("utf-16")[:-1], "not UTF-16"),
    ],
)
def test_a_fault_is_named(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(pg.InputError, match=words):
        load_documents(tmp_path / name)


def test_a_file_that_is_missing_or_too_large_is_named(tmp_path, monkeypatch):
    with pytest.raises(pg.InputError, match=r"a\.txt.*No such file"):
        load_documents(tmp_path / "a.txt")
    (tmp_path / "a.txt").write_text("x" * 11)
    monkeypatch.setattr(limits, "upload_bytes", 10)
    with pytest.raises(pg.InputError, match="upload_bytes"):
        load_documents(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("column", "title", "text"),
    [("Unit Price", "tea", "2"), ("/stock", "tea", "30"), ("product", "Document 1", "tea")],
)
def test_the_texts_column_can_follow_the_files_name(tmp_path, column, title, text):
    (tmp_path / "#1.csv").write_text("product;unit_price;stock\ntea;2;30\n")
    assert load_documents(f"{tmp_path}/#1.csv#{column}") == [{"title": title, "text": text}]


@pytest.mark.parametrize(
    ("name", "words"), [("a.csv", "no column called c. There are a, b"), ("a.txt", "no table")]
)
def test_a_column_that_the_file_lacks_is_named(tmp_path, name, words):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(pg.InputError, match=words):
        load_documents(f"{tmp_path / name}#c")
