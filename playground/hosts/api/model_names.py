"""Which of the server's models answers to the name in a request. No name loads another."""

from __future__ import annotations

from collections.abc import Sequence

from playground.hosts.server.refusals import Refusal


def listed(name: str, offered: Sequence[str]) -> str | None:
    """The model that has this name, in full or without its owner."""
    short = (model for model in offered if model.rstrip("/").rpartition("/")[2] == name)
    return name if name in offered else next(short, None)


def answering(name: str, offered: Sequence[str]) -> tuple[str, list[str]]:
    """The model, and a note if it stands in for a hosted one such as `gpt-4o`.

    Whoever names a repository or a folder means those very weights, and gets no others.
    """
    if not name or listed(name, offered):
        return listed(name, offered) or offered[0], []
    if "/" in name or "\\" in name:
        raise unknown(name, offered)
    return offered[0], [stand_in_note(name, offered)]


def stand_in_note(name: str, offered: Sequence[str]) -> str:
    return f"This server does not have the model {name}, so {offered[0]} stands in for it."


def unknown(name: str, offered: Sequence[str]) -> Refusal:
    message = f"This server does not offer {name!r}. It has {', '.join(offered)}. "
    message += "Its operator can add another with --model or --allow-model."
    return Refusal(message, "model", 404, "model_not_found")
