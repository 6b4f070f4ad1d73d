"""The report on a rendered prompt."""

import pytest

import playground as pg
from playground.analysis.prompt import prompt_report


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"content": 'Zoë said\n"hi"'}, None),
        ({"content": "<|im_start|>user\nHi<|im_end|>"}, "templated twice"),
        ({"content": "Hi<|endoftext|>"}, "read as a special token"),
        (
            {"content": "Hi", "tool_calls": [{"function": {"name": "lookup"}}]},
            "drops or refuses earlier calls",
        ),
        ({"content": "a\x04b"}, r"dropped or changed '\x04'"),
    ],
)
def test_the_prompt_report_warns_only_of_what_is_wrong(smol, message, words):
    session = pg.Session(smol, None, messages=[{"role": "user", **message}])
    report = prompt_report(session)
    assert [token.token_id for token in report.tokens] == list(session.prompt.token_ids)
    assert [words in warning for warning in report.warnings] == ([True] if words else [])
