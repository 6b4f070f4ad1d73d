import json

from playground.hosts.page.pasted import read_pasted_request
from playground.inspector.model_registry import NoModels
from tests.real_templates import model_with
from tests.servers import Stocked


def test_only_a_request_with_no_constraint_is_told_what_the_page_masks(tiny):
    def notes(**fields):
        request = {"prompt": "a", "seed": 1, **fields}
        return " ".join(read_pasted_request(json.dumps(request), Stocked(tiny)).notes)

    assert "masks special tokens" in notes()
    assert notes(regex="a") == ""


def test_a_request_s_effort_and_budget_reach_the_thinking_settings():
    model = model_with("{{ reasoning_effort }}{{ messages[0].content }}")
    request = {"messages": [{"role": "user", "content": "a"}], "reasoning_effort": "low"}
    text = json.dumps(request | {"thinking_token_budget": 7})
    setup = read_pasted_request(text, Stocked(model)).setup
    assert (setup.thinking, setup.thinking_budget) == (True, "7")
    assert json.loads(setup.template_kwargs) == {"reasoning_effort": "low"}
    assert "not told the effort" in " ".join(read_pasted_request(text, NoModels()).notes)
