"""Documents for a prompt, as `[{"title": …, "text": …}]`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from playground.constraints.load.files import extension, plain_lines, read_text
from playground.constraints.load.tables import Table, json_records, read_table, table_of
from playground.constraints.load.wrappings import unfenced
from playground.core.errors import InputError

Documents = list[dict[str, str]]

_TEXTS = ("text", "content", "contents", "page_content", "body", "passage", "document", "snippet")
_TITLES = ("title", "name", "heading", "source", "id", "doc_id")
_JSON = ("json", "jsonl", "ndjson")
_CSV = ("csv", "tsv", "tab", "psv")


def load_documents(path: str | os.PathLike[str], notes: list[str] | None = None) -> Documents:
    text = read_text(path, notes)
    return read_documents(text, Path(path).name, notes)


def read_documents(text: str, name: str = "", notes: list[str] | None = None) -> Documents:
    """`name` is the file's, if there is one. Its extension says the form, else the content does."""
    notes = [] if notes is None else notes
    text, form = plain_lines(text, notes), extension(name)
    if not text.strip():
        raise InputError("There is no text to make a document of.")
    if form in _JSON:
        return _from_json(json_records(unfenced(text, notes), _TEXTS), notes)
    if form in _CSV:
        return _from_table(read_table(text, _TEXTS, notes), notes)
    with suppress(InputError):  # Prose may begin with a bracket, and has commas too.
        assumed: list[str] = []
        found = _recognised(unfenced(text, assumed), assumed)
        notes += assumed
        return found
    return _sections(text, Path(name).stem, notes) if form != "txt" else _one(text, Path(name).stem)


def _recognised(text: str, notes: list[str]) -> Documents:
    if text.lstrip().startswith(("[", "{")):
        notes.append("It was read as JSON.")
        return _from_json(json_records(text, _TEXTS), notes)
    table = read_table(text, _TEXTS, notes)
    if table.column(*_TITLES) is None or not table.rows or (table.rows[0].line or 0) > 6:
        raise InputError("It is no table of documents.")
    notes.append("It was read as a table, with one document a row.")
    return _from_table(table, notes)


def _from_json(records: Sequence[tuple[int | None, Any]], notes: list[str]) -> Documents:
    return _from_table(table_of([(line, _fields(record)) for line, record in records]), notes)


def _fields(record: Any) -> Any:
    if isinstance(record, str):
        return {"text": record}
    if isinstance(record, dict) and isinstance(record.get("metadata"), dict):
        return record["metadata"] | {k: v for k, v in record.items() if k != "metadata"}
    return record


def _from_table(table: Table, notes: list[str]) -> Documents:
    if not table.rows:
        raise InputError("There are no documents in it.")
    text, title = table.column(*_TEXTS), table.column(*_TITLES)
    if text is None:
        raise InputError(
            f"No column holds the documents' text: there are {', '.join(table.names[:12])}.",
            hint="Call one column text, and one title.",
        )
    if unused := [name for i, name in enumerate(table.names) if i not in (text, title)]:
        notes.append(f"The text is {table.names[text]}. Left out: {', '.join(unused[:12])}.")
    documents = []
    for number, (line, cells) in enumerate(table.rows, 1):
        if not cells[text].strip():
            raise InputError(f"Document {number} has no {table.names[text]}.", line=line)
        named = "" if title is None else cells[title]
        documents.append({"title": named or f"Document {number}", "text": cells[text]})
    return documents


def _one(text: str, title: str) -> Documents:
    return [{"title": title or "Document 1", "text": text.strip()}]


def _sections(text: str, stem: str, notes: list[str]) -> Documents:
    """Markdown is cut at its highest headings, each of which is a title."""
    from markdown_it import MarkdownIt

    front = re.match(r"\s*---\n(?:[^\n]+\n)+?---\n", text)
    named = front and re.search(r"^title: *[\"']?(.*?)[\"']?$", front[0], re.M)
    if front and named and text[front.end() :].strip():
        return _one(text[front.end() :], named[1])
    tokens, lines = MarkdownIt().parse(text), text.split("\n")
    headings = [
        (token.tag, token.map, tokens[i + 1].content)
        for i, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    highest = min((tag for tag, _, _ in headings), default="")
    cuts = [([0, 0], stem), *((span, title) for tag, span, title in headings if tag == highest)]
    ends = [*(span[0] for span, _ in cuts[1:]), len(lines)]
    documents: Documents = []
    for (span, title), end in zip(cuts, ends, strict=True):
        body = "\n".join(lines[span[1] : end]).strip()
        if body or span[1]:
            title = title or f"Document {len(documents) + 1}"
            documents.append({"title": title, "text": body or title})
    if len(documents) > 1:
        notes.append(f"It was cut at its highest headings into {len(documents)} documents.")
    return documents
