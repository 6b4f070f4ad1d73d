"""There is no GPU here: the choice is tested by its numbers, and a device map with CPU and disk."""

import weakref

import pytest
import torch
import transformers

import playground as pg
from playground.models import devices

GB = 10**9


def test_a_model_takes_the_roomiest_gpu_or_else_all_of_them():
    free = {0: 10 * GB, 1: 20 * GB, 2: 20 * GB - 1}
    assert devices.placement(16 * GB, free) == {"device_map": {"": 1}}
    several = devices.placement(19 * GB, free)
    assert several["device_map"] == "auto"
    assert all(0.8 * free[i] < several["max_memory"][i] < free[i] for i in free)
    with pytest.raises(pg.ModelError, match=r"(?s)take 60\.0 GB.*3 GPUs.*base_url"):
        devices.placement(60 * GB, free)


def test_the_size_is_known_from_the_config_alone(tiny):
    size = sum(parameter.nbytes for parameter in tiny.network.parameters())
    assert devices.weight_bytes(tiny.network.config, torch.float16) == size / 2


def test_a_model_under_a_device_map_takes_the_same_steps(tiny, monkeypatch, tmp_path):
    asked = []
    parts = ["model.embed_tokens", "model.layers.0", "model.norm", "model.rotary_emb", "lm_head"]
    layout = {**dict.fromkeys(parts, "cpu"), "model.layers.1": "disk"}

    def placement(*sizes):
        asked.append(sizes)
        return {"device_map": layout, "offload_folder": tmp_path}

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (1000 + index, 5000))
    monkeypatch.setattr(devices, "device_named", lambda name: torch.device("cpu"))
    monkeypatch.setattr(devices, "placement", placement)
    model = pg.load_model(tiny.name, device="auto")
    assert [free for _, free in asked] == [{0: 1000, 1: 1001}]
    assert model.network.hf_device_map["model.layers.1"] == "disk"
    ours, theirs = (pg.Session(m, pg.Regex("[a-z]{8}"), prompt="ab") for m in (model, tiny))
    assert ours.run() == theirs.run()
    assert ours.trace.log_allowed_mass == pytest.approx(theirs.trace.log_allowed_mass, abs=1e-4)


def allocate_too_much():
    torch.empty(1 << 60, dtype=torch.uint8)


def as_cuda_does():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("fail", [allocate_too_much, as_cuda_does, lambda: bytearray(1 << 60)])
def test_running_out_of_memory_is_a_message_and_the_run_goes_on(fail, tiny, monkeypatch):
    session, whole = (pg.Session(tiny, pg.Regex("[a-z]{8}"), prompt="ab") for _ in range(2))
    session.step()
    taken = []

    def forward(*_, **__):
        half_done = torch.zeros(8)
        taken.append(weakref.ref(half_done))
        fail()

    with monkeypatch.context() as patch:
        patch.setattr(tiny.network.model.layers[1], "forward", forward)
        with pytest.raises(pg.RunStopped, match="ran out of memory") as kept:
            session.step()
        patch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", forward)
        with pytest.raises(pg.ModelError, match=r"(?s)ran out of memory.*base_url"):
            pg.load_model(tiny.name, device="cpu")
    assert kept.value.__cause__ is not None
    assert [reference() for reference in taken] == [None, None]
    assert len(session.steps) == 1
    assert session.run() == whole.run()


@pytest.mark.parametrize(
    ("kind", "saved_in", "on_mps"),
    [
        ("llama", "bfloat16", torch.bfloat16),
        ("llama", "float16", torch.float16),
        ("gpt2", None, torch.float16),
        ("gemma3", "float16", torch.bfloat16),
        ("gemma2", "float32", torch.bfloat16),
    ],
)
def test_float16_is_no_default_where_it_may_overflow(kind, saved_in, on_mps, monkeypatch):
    config = transformers.AutoConfig.for_model(kind, dtype=saved_in)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    chosen = [devices.default_dtype(config, torch.device(d)) for d in ("mps", "cuda", "cpu")]
    assert chosen == [on_mps, on_mps, torch.float32]


@pytest.mark.parametrize(
    ("quantization", "gigabytes"),
    [
        ({"quant_method": "awq", "bits": 4, "group_size": 128}, 5.7),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, 5.7),
        ({"quant_method": "bitsandbytes", "load_in_8bit": True}, 9.1),
        ({"config_groups": {"all": {"weights": {"num_bits": 8}}}, "ignore": ["re:.*mlp.*"]}, 14.7),
        ({"quant_method": "fp8"}, 16.1),  # With no GPU, transformers unpacks it.
    ],
)
def test_a_quantised_model_is_counted_at_its_size(quantization, gigabytes):
    """Llama 3 8B has 1.05 billion weights in its embeddings, 1.34 in attention and 5.64 in MLPs."""
    sizes = {"vocab_size": 128_256, "intermediate_size": 14_336, "num_key_value_heads": 8}
    config = transformers.LlamaConfig(**sizes, quantization_config=quantization)
    assert devices.weight_bytes(config, torch.float16) / GB == pytest.approx(gigabytes, rel=0.03)


def test_a_quantised_model_is_loaded_onto_its_device_and_never_moved(tiny_folder, monkeypatch):
    folder = tiny_folder()
    network, asked = transformers.AutoModelForCausalLM.from_pretrained(folder), {}
    network.config.quantization_config = {"quant_method": "bitsandbytes", "load_in_8bit": True}
    network.config.save_pretrained(folder)

    def load(name, **options):
        asked.update(options)
        return network

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", load)
    monkeypatch.setattr(network, "to", lambda device: pytest.fail("It was moved."))
    pg.load_model(folder, "cpu")
    assert asked["device_map"] == {"": torch.device("cpu")}
