"""Needs a CUDA device, and no network: `make test ARGS=tests/decoding/test_cuda.py`."""

import pytest
import torch

import playground as pg

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
CONSTRAINT = pg.Regex("[a-zé ]{20}[0-9]{4}")


@pytest.mark.parametrize("sampling", [{}, {"temperature": 1.0, "top_k": 20, "top_p": 0.9}])
def test_masks_and_figures_on_cuda_are_those_on_the_cpu(tiny_folder, sampling):
    folder = tiny_folder()
    cpu, cuda = (
        pg.Session(
            pg.load_model(folder, device, dtype="float32"), CONSTRAINT, prompt="go", **sampling
        )
        for device in ("cpu", "cuda")
    )
    assert cuda.run() == cpu.run()
    for ours, theirs in zip(cuda.steps, cpu.steps, strict=True):
        assert ours.packed_mask == theirs.packed_mask
        assert ours.log_allowed_mass == pytest.approx(theirs.log_allowed_mass, abs=1e-3)
        assert ours.chosen.log_prob == pytest.approx(theirs.chosen.log_prob, abs=1e-3)
        assert ours.top_masked[0].token_id == theirs.top_masked[0].token_id
        assert ours.timing.forward > 0


def test_auto_takes_cuda_in_half_precision(tiny_folder):
    model = pg.load_model(tiny_folder())
    assert (model.device.type, model.dtype.itemsize) == ("cuda", 2)
    session = pg.Session(model, CONSTRAINT, prompt="go", temperature=1.0)
    text = session.run()
    session.rewind(5)
    assert (session.run(), session.valid) == (text, True)
