"""The prompt of a setup: one text or a conversation, with the documents that are picked for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from playground.core.documents import checked_documents, ranking
from playground.core.errors import InputError
from playground.inspector.messages import Setup
from playground.models.chat.messages import question_of


@dataclass(frozen=True)
class Pick:
    """`index` is the document's place in the setup. `score` is None where all are sent."""

    index: int
    score: float | None


def messages_of(setup: Setup) -> tuple[dict[str, Any], ...]:
    return setup.messages or ({"role": "user", "content": setup.prompt},)


def prompt_of(setup: Setup) -> dict[str, Any]:
    """As `Session` takes it."""
    fields = {"messages": messages_of(setup)} if setup.chat else {"prompt": setup.prompt}
    documents = checked_documents(setup.documents)
    picked = tuple(documents[pick.index] for pick in picks(setup))
    return {**fields, "documents": picked} if picked else dict(fields)


def picks(setup: Setup) -> list[Pick]:
    """The documents that the model is given, in its order."""
    count = setup.top_documents
    if count is None or not setup.documents:
        return [Pick(index, None) for index in range(len(setup.documents))]
    if count < 1 or count != int(count):
        raise InputError("The number of documents to pick must be a whole number from 1.")
    ranked = ranking(checked_documents(setup.documents), question_of(messages_of(setup)))
    return [Pick(*entry) for entry in ranked[: int(count)]]
