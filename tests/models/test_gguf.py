"""The oracle is the checkpoint that a file was converted from."""

import shutil

import huggingface_hub
import pytest
import tokenizers
import torch
import transformers

import playground as pg
from playground.models.tokenizer import load_tokenizer_and_vocabulary
from tests.models.remote import llama

TEMPLATE = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"
TOKENS = torch.arange(1, 61)[None]
ORIGINAL = {"factor": 4.0, "original_max_position_embeddings": 16}


@pytest.fixture
def converted(tiny_folder, tmp_path):
    def convert(amend=None, **options):
        folder = tiny_folder(vocab_size=258, num_key_value_heads=1, **options)
        (folder / "chat_template.jinja").write_text(TEMPLATE)
        llama.convert(folder, tmp_path / "tiny.gguf", amend)
        return folder, tmp_path / "tiny.gguf"

    return convert


def test_a_file_has_the_tokens_the_template_and_the_run_of_its_checkpoint(converted):
    folder, path = converted()
    ours, theirs = pg.load_model(path), pg.load_model(folder)
    assert ours.vocabulary.fingerprint == theirs.vocabulary.fingerprint
    assert pg.load_vocabulary(path).fingerprint == theirs.vocabulary.fingerprint
    messages = [{"role": "user", "content": "ab 12<end>"}]
    runs = [pg.Session(m, pg.Regex("[a-z]{8}"), messages=messages) for m in (ours, theirs)]
    assert runs[0].prompt == runs[1].prompt
    assert runs[0].run() == runs[1].run()
    assert runs[0].log_probs(7) == pytest.approx(runs[1].log_probs(7), abs=1e-4)


@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "linear", "factor": 4.0},
        {"rope_type": "yarn", **ORIGINAL},
        {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **ORIGINAL},
    ],
    ids=lambda rope: rope["rope_type"],
)
def test_rope_scaling_is_not_lost(rope, converted):
    def amend(writer, network):
        if rope["rope_type"] == "llama3":
            unscaled = 1e4 ** -(torch.arange(0, 16, 2) / 16)
            divisors = unscaled / network.model.rotary_emb.inv_freq
            writer.add_tensor("rope_freqs.weight", divisors.numpy())
        else:
            writer.add_string("llama.rope.scaling.type", rope["rope_type"])
            writer.add_rope_scaling_factor(4.0)
            writer.add_rope_scaling_orig_ctx_len(16)

    folder, path = converted(amend, rope_parameters={"rope_theta": 1e4, **rope})
    expected = transformers.AutoModelForCausalLM.from_pretrained(folder)(TOKENS).logits
    assert torch.allclose(pg.load_model(path).network(TOKENS).logits, expected, atol=1e-4)


def test_a_real_tokenizer_splits_as_its_original(smol_vocabulary):
    tokenizer, vocabulary = load_tokenizer_and_vocabulary(str(llama.converted()))
    assert vocabulary.fingerprint == smol_vocabulary.fingerprint
    text = "<|im_start|>In  1848,   12 naïve 🙂 don't\n\n  3"
    original = huggingface_hub.hf_hub_download(llama.SMOL, "tokenizer.json")
    assert tokenizer.encode(text) == tokenizers.Tokenizer.from_file(original).encode(text).ids


def test_the_end_of_a_turn_is_an_end_token(converted):
    _, path = converted(lambda writer, _: writer.add_eot_token_id(257))
    assert pg.load_vocabulary(path).eos_ids == pg.load_model(path).vocabulary.eos_ids == {0, 257}


def test_a_file_is_found_on_the_hub_and_without_its_extension(converted, monkeypatch, tmp_path):
    _, path = converted()
    files = {("owner/tiny-GGUF", "f32/tiny.gguf"): str(path)}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *where, **_: files[where])
    assert pg.load_model("owner/tiny-GGUF/f32/tiny.gguf").name == "owner/tiny-GGUF/f32/tiny.gguf"
    assert pg.load_vocabulary(shutil.copy(path, tmp_path / "sha256-0")).size == 258
    with pytest.raises(pg.ModelError, match="No model called"):
        pg.load_model("owner/tiny-GGUF/other.gguf")


@pytest.mark.parametrize(
    ("amend", "options", "words"),
    [
        (None, {"attention_bias": True}, "weights that transformers does not read"),
        (lambda writer, _: writer.tensors[0].pop("blk.1.ffn_up.weight"), {}, "up_proj.* not found"),
        (lambda writer, _: writer.add_uint16("split.count", 2), {}, "one of several parts"),
        (lambda writer, _: writer.add_string("general.architecture", "rwkv7"), {}, "is rwkv7"),
    ],
)
def test_a_file_that_would_give_wrong_logits_is_refused(amend, options, words, converted):
    _, path = converted(amend, **options)
    with pytest.raises(pg.ModelError, match=f"(?s){words}.*llama-server"):
        pg.load_model(path)
    assert pg.load_vocabulary(path).size == 258


def test_what_is_no_gguf_file_says_so(tmp_path):
    (tmp_path / "text.gguf").write_text("A text.")
    cases = {"text.gguf": "not a GGUF file", "absent.gguf": "There is no file", "": "Name one GGUF"}
    for name, words in cases.items():
        with pytest.raises(pg.ModelError, match=words):
            pg.load_model(tmp_path / name)
