"""The simulated device catches what a GPU would, and the playground gives it nothing to catch.

`tests/decoding` runs on it too.
"""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import playground as pg
from playground.analysis import tokens
from playground.models import devices, sampler
from playground.models.local import full_logits
from playground.models.local.model import LocalModel
from playground.models.local.paged_runner import PagedRunner
from tests import simulated_device
from tests.models.architectures import tiny_network
from tests.simulated_device import DEVICE, simulated

SAMPLING = {"temperature": 1.0, "top_k": 20, "top_p": 0.9}


def on_device(tiny, name="llama", **options):
    return LocalModel(simulated(tiny_network(name)), tiny.tokenizer, name, **options)


def session_on(model):
    return pg.Session(model, pg.Regex("[a-c]{2}-[0-9]"), prompt="go", **SAMPLING)


def figures(model):
    """What each reader of logits makes of one run."""
    session = session_on(model)
    session.run()
    removed = tokens.removed(session, 0)
    stats = tokens.allowed_tokens(session, 0, 0, 3)
    particles = pg.smc(session, particles=3).distribution
    return [
        *session.token_ids,
        *(step.log_allowed_mass for step in session.steps),
        *session.log_probs(1).tolist(),
        *(share.mass for share in vars(removed).values()),
        *(token.log_prob for token in stats),
        *particles.values(),
    ]


@pytest.mark.parametrize("module", [full_logits, sampler])
def test_a_tensor_that_is_left_on_the_host_fails(tiny, monkeypatch, module):
    monkeypatch.setattr(module, "upload", lambda host, device: host)
    session_on(tiny).step()
    with pytest.raises(RuntimeError, match="same device"):
        session_on(on_device(tiny)).step()


@pytest.mark.parametrize("sampling", [{}, {"temperature": 1.0}, SAMPLING | {"min_p": 0.01}])
@pytest.mark.parametrize("pattern", ["[0-9]{5}", "[^a]{5}"])
def test_a_step_reads_the_device_once(tiny, monkeypatch, sampling, pattern):
    session = pg.Session(on_device(tiny), pg.Regex(pattern), prompt="go", **sampling)
    session.step()
    reads, kind = [], simulated_device.DeviceTensor
    for name in ("tolist", "item", "numpy", "cpu", "__int__", "__float__", "__bool__", "__index__"):
        real = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda t, *a, n=name, f=real: reads.append(n) or f(t, *a))
    session.step()
    assert reads == ["tolist"]


def test_a_stray_numpy_fails(tiny, monkeypatch):
    session = session_on(on_device(tiny))
    session.log_probs()
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: tensor)
    with pytest.raises((RuntimeError, TypeError), match="numpy"):
        session.log_probs()


@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_the_device_gives_the_figures_of_the_host(tiny, fixed_shapes):
    model = on_device(tiny, cuda_graphs=fixed_shapes)
    assert isinstance(model.runner, PagedRunner)
    assert session_on(model).scorer.logits([()])[0].device == DEVICE
    on_host = LocalModel(tiny_network("llama"), tiny.tokenizer, "llama")
    assert figures(model) == pytest.approx(figures(on_host), abs=1e-4)


@pytest.mark.parametrize("is_like_mps", [True, False])
def test_mps_is_used_by_one_thread_at_a_time_even_while_another_model_loads(
    tiny, monkeypatch, is_like_mps
):
    if is_like_mps:
        monkeypatch.setitem(devices._PROCESS_LOCKS, DEVICE.type, devices._PROCESS_LOCKS["mps"])
    models = [on_device(tiny, name) for name in ("llama", "lfm2", "openai-gpt")]
    inside, crowds = set(), set()

    def on_operation():
        inside.add(threading.get_ident())
        time.sleep(1e-5)  # Any other thread that is ready now gets its turn.
        crowds.add(len(inside))
        inside.remove(threading.get_ident())

    monkeypatch.setattr(simulated_device.hooks, "on_operation", on_operation)
    monkeypatch.setattr(devices, "device_named", lambda name: DEVICE)
    with ThreadPoolExecutor(4) as threads:
        runs = threads.map(figures, [models[0], *models])
        assert pg.load_model(tiny.name, dtype="float32").device == DEVICE
        assert len(list(runs)) == 4
    assert (crowds == {1}) == is_like_mps
