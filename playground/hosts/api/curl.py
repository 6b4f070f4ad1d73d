"""Find the JSON body in a curl command. The command is never run, and no file is opened."""

import re
import shlex

from playground.hosts.server.errors import HttpError

_BODY_OPTION = re.compile(
    r"(?:-[a-zA-Z]*d|--data(?:-raw|-binary|-ascii)?|--json)(?:=?(\{.*))?", re.S
)
_HERE_DOCUMENT = re.compile(r"<<-? *(['\"]?)(\w+)\1[^\n]*\n(.*?)\n\s*\2\b", re.S)
_ANSI_QUOTED = re.compile(r"(?<=\s)\$'((?:[^'\\]|\\.)*)'", re.S)


def json_in(text: str) -> str:
    """The request's body if the text is a curl command, and otherwise the text itself."""
    text = re.sub(r"\A```\w*\n|\n```\Z", "", text.replace("\r\n", "\n").strip("\ufeff \t\n"))
    if not re.match(r"(?:\$ +)?curl(?:\.exe)?\s", text):
        return text
    if document := _HERE_DOCUMENT.search(text):
        return document[3]
    try:
        # Browsers write $'…' in "Copy as cURL", which shlex does not know.
        words = shlex.split(_ANSI_QUOTED.sub(_plainly_quoted, text).replace("\\\n", ""))
    except ValueError as error:
        raise HttpError(f"The curl command cannot be read: {error}.") from None
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if (option := _BODY_OPTION.fullmatch(word)) and not following.startswith("@"):
            return option[1] or following
    raise HttpError("The curl command holds no body. If it sends a file, paste that file's text.")


def _plainly_quoted(match: re.Match[str]) -> str:
    return shlex.quote(match[1].encode("latin-1", "backslashreplace").decode("unicode_escape"))
