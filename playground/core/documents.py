"""Documents for a prompt: validating them, and retrieving the most relevant with BM25."""

import json
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from playground.core.arguments import check_types
from playground.core.errors import InputError
from playground.core.vocabulary import utf8

Document = dict[str, str]
_EXAMPLE = 'Write them as [{"title": "…", "text": "…"}], or as a list of texts.'
# Chinese and Japanese put no space between words, so there each character is a term.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


def checked_documents(documents: object) -> list[Document]:
    """The documents as dicts of strings, each with a `text` and a `title` (numbered if missing)."""
    if isinstance(documents, str | bytes) or not isinstance(documents, Sequence):
        raise InputError("documents: must be a list.", hint=_EXAMPLE)
    checked = []
    for index, given in enumerate(documents):
        fields: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"text": given}
        text = fields.pop("text", None)
        title = fields.pop("title", None)
        title = f"Document {index + 1}" if title in (None, "") else _as_text(title)
        others = {str(key): _as_text(value) for key, value in fields.items() if value is not None}
        document = {"title": title, "text": text, **others}
        for key, value in document.items():
            try:
                utf8(value)
            except InputError:
                message = f"documents[{index}]: the {key} must be a text of whole characters."
                raise InputError(message, hint=_EXAMPLE) from None
        checked.append(document)
    return checked


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


@check_types("question")
def pick_documents(documents: object, question: str, k: int = 3) -> list[Document]:
    """The `k` documents that BM25 ranks highest for the question, the best first."""
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise InputError(f"The number of documents to pick must be 1 or more, not {k!r}.")
    checked = checked_documents(documents)
    return [checked[index] for index, _ in ranking(checked, question)[:k]]


def ranking(documents: Sequence[Document], question: str) -> list[tuple[int, float]]:
    """Each document's index and score, the best first. Ties keep their order."""
    import bm25s

    utf8(question)
    texts = [_terms(f"{document['title']} {document['text']}") for document in documents]
    scores = [0.0] * len(texts)
    if (terms := _terms(question)) and any(texts):
        index = bm25s.BM25()
        index.index(texts, show_progress=False)
        scores = index.get_scores(terms).tolist()
    return sorted(enumerate(scores), key=lambda pair: -pair[1])


def _terms(text: str) -> list[str]:
    from bm25s.stopwords import STOPWORDS_EN

    return [term for term in _TERM.findall(text.casefold()) if term not in STOPWORDS_EN]
