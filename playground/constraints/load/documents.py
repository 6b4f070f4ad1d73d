"""Read the documents for a prompt, from JSON, a table, Markdown or plain text.

>>> read_documents("# Pool\\nIt opens at 8.")
[{'title': 'Pool', 'text': 'It opens at 8.'}]
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from playground.constraints.load.figures import without_totals
from playground.constraints.load.files import (
    decode_text,
    extension,
    normalize_newlines,
    read_bytes,
    split_pointer,
)
from playground.constraints.load.tables import Table, json_records, read_table, table_of
from playground.constraints.load.wrappings import strip_fence
from playground.core.documents import Document
from playground.core.errors import InputError

# What the columns of a document's text and title may be called, in the order of preference.
_TEXTS = ("text", "content", "contents", "page_content", "body", "passage", "document", "snippet")
_TITLES = ("title", "name", "heading", "source", "id", "doc_id", "question")
_MAX_NAMED = 12


@dataclass(frozen=True)
class Columns:
    """Which of a table's columns make a document's `text`, and its `title`, by their indices."""

    text: tuple[int, ...]
    title: int | None


@dataclass(frozen=True)
class DocumentFile:
    """If the documents are a table's rows, it has the `names` of all columns, and those in use."""

    documents: list[Document]
    names: Sequence[str] = ()
    columns: Columns | None = None


def load_documents(
    path: str | os.PathLike[str], notes: list[str] | None = None, titles: Collection[str] = ()
) -> list[Document]:
    """`faq.csv#answer` names the column that holds the documents' text."""
    notes = [] if notes is None else notes
    path, pointer = split_pointer(path)
    text = decode_text(read_bytes(path), notes)
    return read_documents(text, Path(path).name, notes, titles, pointer.removeprefix("/") or None)


def read_documents(
    text: str,
    name: str = "",
    notes: list[str] | None = None,
    titles: Collection[str] = (),
    column: str | None = None,
) -> list[Document]:
    return read_document_file(text, name, [] if notes is None else notes, titles, column).documents


def read_document_file(
    text: str,
    name: str,
    notes: list[str],
    titles: Collection[str],
    columns: Columns | str | None = None,
) -> DocumentFile:
    """`name` is the file's. A document with no title is numbered on from the earlier `titles`.

    For a table, `columns` may be chosen in full, or by the name of the text's column.
    """
    text = normalize_newlines(text, notes)
    if not text.strip():
        raise InputError("There is no text to make a document of.")
    stem = Path(name).stem
    if table := _table_in(text, extension(name), notes):
        file = _from_table(table, columns, notes)
    elif isinstance(columns, str):
        raise InputError(f"It is no table, and so has no column called {columns}.")
    elif extension(name) == "txt":
        file = DocumentFile(_single(text, stem))
    else:
        file = DocumentFile(_from_markdown(text, stem, notes))
    taken = {*titles, *(document["title"] for document in file.documents)}
    for position, document in enumerate(file.documents, len(titles) + 1):
        numbered = (f"Document {number}" for number in count(position))
        document["title"] = document["title"] or next(t for t in numbered if t not in taken)
        taken.add(document["title"])
    return file


def _table_in(text: str, suffix: str, notes: list[str]) -> Table | None:
    """None for prose. If the file's extension names no format, each format is tried in turn."""
    if suffix in ("json", "jsonl", "ndjson"):
        return _json_table(strip_fence(text, notes))
    if suffix in ("csv", "tsv", "tab", "psv"):
        return read_table(text, _TEXTS, notes)
    assumed: list[str] = []
    with suppress(InputError):  # Prose may open with a bracket, and has commas too.
        text = strip_fence(text, assumed)
        if text.lstrip().startswith(("[", "{")):
            table = _json_table(text)
            assumed.append("It was read as JSON.")
        else:
            table = read_table(text, _TEXTS, assumed)
            assumed.append("It was read as a table, with one document a row.")
            if not (_has_documents_header(table) or _is_only_a_table(text, table)):
                return None
        if table.rows and table.names:
            notes += assumed
            return table
    return None


def _has_documents_header(table: Table) -> bool:
    """Whether it has a text and a title column, and rows that begin near the top."""
    has_both = table.column(*_TEXTS) is not None and table.column(*_TITLES) is not None
    return has_both and bool(table.rows) and (table.rows[0].line or 0) <= 6


def _is_only_a_table(text: str, table: Table) -> bool:
    """Whether the first line is a header. In prose, a space follows each comma."""
    first, *others = filter(str.strip, text.split("\n"))
    is_header = all(name in first and re.match(r"[^\W\d]", name) for name in table.names)
    is_sentence = re.search(r"[,;] |[.!?:]$", first)
    has_prose_below = table.separator == "|" and not all("|" in line for line in others)
    is_large = len(table.names) > 1 and len(table.rows) > 1
    return is_large and is_header and not is_sentence and not has_prose_below


def _json_table(text: str) -> Table:
    return table_of([(line, _fields(record)) for line, record in json_records(text, _TEXTS)])


def _fields(record: Any) -> Any:
    """A record may be a bare text, or keep its title under `metadata`, as LangChain does."""
    if record is None or isinstance(record, str):
        return {"text": record} if record else {}
    if isinstance(record, dict) and isinstance(record.get("metadata"), dict):
        return record["metadata"] | {k: v for k, v in record.items() if k != "metadata"}
    return record


def _from_table(table: Table, columns: Columns | str | None, notes: list[str]) -> DocumentFile:
    table = without_totals(table, notes)
    names = table.names
    if not (table.rows and names):
        raise InputError("There are no documents in it.")
    if isinstance(columns, str):
        columns = _columns_with_text(table, columns)
    columns = columns or _default_columns(table, notes)
    used = {*columns.text, columns.title} - {None}
    if not columns.text or not used <= set(range(len(names))):
        raise InputError("Choose at least one of the table's columns as the text.")
    text_names = _listed([names[column] for column in columns.text])
    if unused := [name for column, name in enumerate(names) if column not in used]:
        notes.append(f"Columns used as the text: {text_names}. Left out: {_listed(unused)}.")
    documents, empty = [], []
    for number, (line, cells) in enumerate(table.rows, 1):
        filled = [column for column in columns.text if cells[column].strip()]
        if not filled:
            empty.append(f"line {line}" if line else f"record {number}")
            continue
        labelled = "\n".join(f"{names[column]}: {cells[column]}" for column in filled)
        text = labelled if len(columns.text) > 1 else cells[filled[0]]
        title = "" if columns.title is None else cells[columns.title].strip()
        documents.append({"title": title, "text": text})
    if not documents:
        raise InputError(
            f"The first record has no {text_names}, nor has any other.", line=table.rows[0].line
        )
    if empty:
        notes.append(f"Skipped for having no {text_names}: {_listed(empty)}.")
    return DocumentFile(documents, names, columns)


def _default_columns(table: Table, notes: list[str]) -> Columns:
    """With no column that is named as a text, a document is its whole row."""
    text, title = table.column(*_TEXTS), table.column(*_TITLES)
    if text is not None:
        return Columns((text,), title)
    if len(table.names) == 1:
        return Columns((0,), None)
    title = title or 0
    notes.append(f"Each row is a document of all its cells, titled by its {table.names[title]}.")
    return Columns(tuple(range(len(table.names))), title)


def _columns_with_text(table: Table, name: str) -> Columns:
    text, title = table.column(name), table.column(*_TITLES) or 0
    if text is None:
        raise InputError(f"There is no column called {name}. There are {_listed(table.names)}.")
    return Columns((text,), None if title == text else title)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def _single(text: str, title: str) -> list[Document]:
    return [{"title": title, "text": text.strip()}]


def _from_markdown(text: str, stem: str, notes: list[str]) -> list[Document]:
    """A title in the front matter makes one document. Else each highest heading begins one."""
    from markdown_it import MarkdownIt

    front_matter = re.match(r"\s*---\n(?:[^\n]+\n)+?---\n", text)
    named = front_matter and re.search(r"^title: *[\"']?(.*?)[\"']?$", front_matter[0], re.M)
    if front_matter and named and text[front_matter.end() :].strip():
        return _single(text[front_matter.end() :], named[1])
    tokens = MarkdownIt().parse(text)
    headings = [  # The tag (h1, h2, …), the range of lines, and the words of each heading.
        (token.tag, token.map, tokens[i + 1].content)
        for i, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    highest = min((tag for tag, _, _ in headings), default="")
    cuts = [([0, 0], stem), *((span, title) for tag, span, title in headings if tag == highest)]
    lines = text.split("\n")
    ends = [*(span[0] for span, _ in cuts[1:]), len(lines)]
    documents: list[Document] = []
    for ((_, start), title), end in zip(cuts, ends, strict=True):
        body = "\n".join(lines[start:end]).strip()
        if body or (title and start > 0):  # What is before the first heading may be blank.
            documents.append({"title": title, "text": body or title})
    if len(documents) > 1:
        notes.append(f"It was cut at its highest headings into {len(documents)} documents.")
    return documents
