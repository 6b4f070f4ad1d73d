import json

from playground.hosts.page.pasted import read_pasted_request
from tests.servers import Stocked


def test_only_a_request_with_no_constraint_is_told_what_the_page_masks(tiny):
    def notes(**fields):
        request = {"prompt": "a", "seed": 1, **fields}
        return " ".join(read_pasted_request(json.dumps(request), Stocked(tiny)).notes)

    assert "masks special tokens" in notes()
    assert notes(regex="a") == ""
