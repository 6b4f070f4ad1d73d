"""Read the documents for a prompt, from JSON, a table, Markdown or plain text.

>>> read_documents("# Pool\\nIt opens at 8.")
[{'title': 'Pool', 'text': 'It opens at 8.'}]
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from playground.constraints.load.files import decode_text, extension, normalize_newlines, read_bytes
from playground.constraints.load.tables import Table, json_records, read_table, table_of
from playground.constraints.load.wrappings import strip_fence
from playground.core.documents import Document
from playground.core.errors import InputError

# What the columns of a document's text and title may be called, in the order of preference.
_TEXTS = ("text", "content", "contents", "page_content", "body", "passage", "document", "snippet")
_TITLES = ("title", "name", "heading", "source", "id", "doc_id")


def load_documents(path: str | os.PathLike[str], notes: list[str] | None = None) -> list[Document]:
    notes = [] if notes is None else notes
    return read_documents(decode_text(read_bytes(path), notes), Path(path).name, notes)


def read_documents(text: str, name: str = "", notes: list[str] | None = None) -> list[Document]:
    """`name` is the file's name. If its extension names no format, each format is tried in turn."""
    notes = [] if notes is None else notes
    text = normalize_newlines(text, notes)
    if not text.strip():
        raise InputError("There is no text to make a document of.")
    if extension(name) in ("json", "jsonl", "ndjson"):
        return _from_json(strip_fence(text, notes), notes)
    if extension(name) in ("csv", "tsv", "tab", "psv"):
        return _from_table(read_table(text, _TEXTS, notes), notes)
    for parse in (_guessed_json, _guessed_table):
        assumed: list[str] = []
        with suppress(InputError):  # Prose may open with a bracket, and has commas too.
            if documents := parse(strip_fence(text, assumed), assumed):
                notes += assumed
                return documents
    stem = Path(name).stem
    return _single(text, stem) if extension(name) == "txt" else _from_markdown(text, stem, notes)


def _guessed_json(text: str, notes: list[str]) -> list[Document]:
    notes.append("It was read as JSON.")
    return _from_json(text, notes) if text.lstrip().startswith(("[", "{")) else []


def _guessed_table(text: str, notes: list[str]) -> list[Document]:
    """To be told from prose, a table needs a title column, and rows that begin near the top."""
    if text.lstrip().startswith(("[", "{")):
        return []
    table = read_table(text, _TEXTS, notes)
    if table.column(*_TITLES) is None or not table.rows or (table.rows[0].line or 0) > 6:
        return []
    notes.append("It was read as a table, with one document a row.")
    return _from_table(table, notes)


def _from_json(text: str, notes: list[str]) -> list[Document]:
    records = [(line, _fields(record)) for line, record in json_records(text, _TEXTS)]
    return _from_table(table_of(records), notes)


def _fields(record: Any) -> Any:
    """A record may be a bare text, or keep its title under `metadata`, as LangChain does."""
    if isinstance(record, str):
        return {"text": record}
    if isinstance(record, dict) and isinstance(record.get("metadata"), dict):
        return record["metadata"] | {k: v for k, v in record.items() if k != "metadata"}
    return record


def _from_table(table: Table, notes: list[str]) -> list[Document]:
    if not table.rows:
        raise InputError("There are no documents in it.")
    text = table.column(*_TEXTS)
    title = table.column(*_TITLES)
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


def _single(text: str, title: str) -> list[Document]:
    return [{"title": title or "Document 1", "text": text.strip()}]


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
        if body or start > 0:  # What comes before the first heading counts only if it is not blank.
            title = title or f"Document {len(documents) + 1}"
            documents.append({"title": title, "text": body or title})
    if len(documents) > 1:
        notes.append(f"It was cut at its highest headings into {len(documents)} documents.")
    return documents
