"""Unless the user sets it, the bound of the KV cache follows the free memory."""

from types import SimpleNamespace

import psutil
import pytest
import torch

import playground as pg
from playground.core.limits import limits
from playground.models.local.kv_cache import budget
from playground.models.local.model import LocalModel
from tests.models.architectures import tiny_network

GB = 10**9
CPU = torch.device("cpu")


@pytest.fixture
def memory(monkeypatch):
    state = SimpleNamespace(available=8 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: state)
    monkeypatch.setattr(budget, "_CONTAINER_LIMITS", ())
    monkeypatch.setattr(budget, "_MEASURE_EVERY_SECONDS", 0)
    monkeypatch.setattr(limits, "kv_cache_bytes", "auto")
    return state


def test_the_bound_is_half_of_what_the_cache_could_have_until_it_is_set(memory):
    bound = budget.KVBudget([CPU])
    assert bound.bytes(held=0) == 4 * GB
    memory.available = 5 * GB
    assert (bound.bytes(held=3 * GB), bound.bytes(held=0)) == (4 * GB, 2.5 * GB)
    pg.set_limits(kv_cache_bytes="1e9")
    assert bound.bytes(held=0) == GB
    pg.set_limits(kv_cache_bytes="auto")
    assert bound.bytes(held=0) == 2.5 * GB
    with pytest.raises(pg.InputError, match="whole number"):
        pg.set_limits(tokens="auto")


def test_a_container_has_no_more_than_its_own_limit(memory, monkeypatch, tmp_path):
    monkeypatch.setattr(budget, "_CONTAINER_LIMITS", (tmp_path / "limit", tmp_path / "missing"))
    (tmp_path / "limit").write_text("max\n")
    assert budget.free_bytes(CPU) == 8 * GB
    (tmp_path / "limit").write_text(f"{psutil.Process().memory_info().rss + GB}\n")
    assert budget.free_bytes(CPU) == pytest.approx(GB, rel=0.05)


def test_the_fullest_gpu_sets_the_bound(memory, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda d: ((30 - 10 * d.index) * GB, 80 * GB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 50 * GB)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 48 * GB)
    assert budget.KVBudget(torch.device("cuda", i) for i in (0, 1)).bytes(held=0) == 11 * GB


@pytest.mark.parametrize("name", ["llama", "lfm2"])
@pytest.mark.parametrize(("free", "evicts"), [(GB, False), (10_000, True)])
def test_two_long_runs_evict_each_other_only_if_memory_is_short(tiny, memory, name, free, evicts):
    memory.available = free
    model = LocalModel(tiny_network(name), tiny.tokenizer, name)
    runs = [pg.Session(model, pg.Regex("[c-z]{9}"), prompt=letter * 600) for letter in "xy"]
    steps = [run.step() for _ in range(4) for run in runs]
    assert [step.timing.warm_up for step in steps[2:]] == [evicts] * 6
