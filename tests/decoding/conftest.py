import pytest

import playground as pg
from playground.models.local.model import LocalModel
from playground.models.local.paged_runner import PagedRunner
from tests.simulated_device import simulated


@pytest.fixture(scope="session", params=["cpu", "simulated device"])
def tiny(request, tiny_folder):
    """Each decoding test of the tiny model runs on the host, and again on a second device."""
    model = pg.load_model(tiny_folder(), device="cpu")
    if request.param != "cpu":
        model = LocalModel(simulated(model.network), model.tokenizer, model.name)
    # A tensor on the wrong device would fail the probe, which would then choose a slower runner.
    assert isinstance(model.runner, PagedRunner)
    return model
