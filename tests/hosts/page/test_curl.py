import json
import shlex

import pytest

from playground.hosts.page.pasted import json_in
from playground.hosts.server.errors import HttpError

BODY = {"prompt": 'It\'s "é" 😀\n$HOME', "regex": r"\d+"}
TEXT = json.dumps(BODY, ensure_ascii=False)
QUOTED = shlex.quote(TEXT)
AS_BROWSERS_QUOTE = "$'" + TEXT.replace("\\", "\\\\").replace("'", "\\'") + "'"


@pytest.mark.parametrize(
    "pasted",
    [
        f"\ufeff {TEXT}\r\n",
        f"```json\n{TEXT}\n```",
        f"curl localhost/generate -d {QUOTED}",
        f"$ curl localhost \\\r\n  -H 'Authorization: $KEY' \\\r\n  --data-raw {QUOTED} | jq",
        f"curl -sd{QUOTED} localhost",
        f"curl --json {shlex.quote(json.dumps(BODY, indent=2))} localhost",
        f"curl localhost --data-binary {AS_BROWSERS_QUOTE}",
        f"curl localhost -d @- <<'END'\n{TEXT}\nEND",
    ],
)
def test_the_body_is_found(pasted):
    assert json.loads(json_in(pasted)) == BODY


@pytest.mark.parametrize(
    "pasted", ["curl localhost", "curl -d @body.json", "curl -d '{", r"curl -d $'\x'"]
)
def test_a_command_with_no_body_in_it_is_refused(pasted):
    with pytest.raises(HttpError, match="curl command"):
        json_in(pasted)
