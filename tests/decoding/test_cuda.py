"""`make gpu` runs these. They need no network, and those that can run on a CPU do so too."""

import pytest
import torch

import playground as pg
from playground.decoding.batch import copies, prefetch

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
CONSTRAINT = pg.Regex("[a-zé ]{12}-forced-(red |rod ){3}[0-9]{4}")
PROMPT = "red rod red "


def assert_same(session, reference):
    assert session.text == reference.text
    for ours, theirs in zip(session.steps, reference.steps, strict=True):
        assert ours.packed_mask == theirs.packed_mask
        assert ours.log_allowed_mass == pytest.approx(theirs.log_allowed_mass, abs=1e-3)
        assert ours.chosen.log_prob == pytest.approx(theirs.chosen.log_prob, abs=1e-3)
        assert ours.top_masked[0].token_id == theirs.top_masked[0].token_id
        assert ours.timing.forward > 0
        assert 0 <= ours.timing.hidden <= ours.timing.mask


# The reference is the CPU with no graphs, so that pair would be compared with itself.
@pytest.mark.parametrize(
    ("device", "graphs"),
    [("cpu", True), *(pytest.param("cuda", graphs, marks=needs_cuda) for graphs in (False, True))],
)
@pytest.mark.parametrize("sampling", [{}, {"temperature": 1.0, "top_k": 20, "top_p": 0.9}])
def test_a_device_gives_the_figures_of_the_cpu(tiny, tiny_folder, device, graphs, sampling, caplog):
    model = pg.load_model(tiny_folder(), device, dtype="float32", cuda_graphs=graphs)
    for switches in ({}, {"jump_forward": True}, {"drafts": True}):
        ours, theirs = (pg.Session(m, CONSTRAINT, prompt=PROMPT, **sampling) for m in (model, tiny))
        ours.run(**switches)
        theirs.run(**switches)
        assert_same(ours, theirs)
    assert "without CUDA graphs" not in caplog.text


@pytest.mark.parametrize("device", DEVICES)
def test_fixed_shapes_follow_a_run_past_the_first_and_a_pool_that_grows(tiny_folder, device):
    folder, long = tiny_folder(max_position_embeddings=1024), pg.Regex("[a-z]{30}")
    ours, theirs = (
        pg.Session(model, long, prompt="x" * 240)
        for model in (
            pg.load_model(folder, device, dtype="float32", cuda_graphs=True),
            pg.load_model(folder, "cpu"),
        )
    )
    ours.run()
    theirs.run()
    assert_same(ours, theirs)


@needs_cuda
def test_a_batch_on_cuda_gives_what_the_cpu_gives_singly(tiny, tiny_folder):
    model = pg.load_model(tiny_folder(), "cuda", dtype="float32")
    batch = copies(pg.Session(model, CONSTRAINT, prompt=PROMPT, temperature=1.0), 4)
    while running := [session for session in batch if session.stop_reason is None]:
        prefetch(running)
        for session in running:
            session.step()
    for seed, session in enumerate(batch):
        alone = pg.Session(tiny, CONSTRAINT, prompt=PROMPT, temperature=1.0, seed=seed)
        alone.run()
        assert_same(session, alone)


@needs_cuda
def test_the_mask_is_hidden_behind_a_long_pass(tiny_folder):
    model = pg.load_model(tiny_folder(), "cuda")
    session = pg.Session(model, CONSTRAINT, prompt=PROMPT)
    session.run(3)
    with model.network.lm_head.register_forward_hook(lambda *_: torch.cuda._sleep(10**9)):
        timing = session.step().timing
    assert timing.hidden > timing.mask / 10


@needs_cuda
def test_auto_takes_cuda_in_half_precision(tiny_folder):
    model = pg.load_model(tiny_folder())
    assert (model.device.type, model.dtype.itemsize) == ("cuda", 2)
    session = pg.Session(model, CONSTRAINT, prompt="go", temperature=1.0)
    text = session.run()
    session.rewind(5)
    assert (session.run(), session.valid) == (text, True)
