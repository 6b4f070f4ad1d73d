"""Pages, the API, `gradio_client`, lint and a study at once, beside constraints that explode."""

from benchmarks.mixed_clients import Refused, at_once, large_schema, thirty_clients
from playground.core.limits import limits
from tests.servers import Stocked, serving


def test_thirty_mixed_clients_get_the_texts_and_verdicts_that_they_get_alone(small, monkeypatch):
    monkeypatch.setattr(limits, "compile_seconds", 2.0)  # So that an explosion ends soon.
    monkeypatch.setattr(limits, "wait_seconds", 600.0)
    with (
        serving(Stocked(small)) as address,
        thirty_clients(address, small.name, large_schema(60)) as clients,
    ):
        together = at_once(clients)  # This comes first, while nothing is compiled.
        alone = {name: client() for name, client in clients.items()}
    assert len(together) == 30
    assert together == alone
    refused = {name: told for name, told in together.items() if isinstance(told, Refused)}
    assert sorted(refused) == ["explosive json_schema", "explosive lark"]
    assert all(r.status == 400 and "`compile_seconds`" in r.message for r in refused.values())
    checks = [told["ok"] for name, told in together.items() if name.startswith("check")]
    assert checks == [True, False, True, False]
