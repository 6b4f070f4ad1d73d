"""SGLang's spellings, vLLM's defaults and Ollama's lack of logprobs, on the stand-in."""

import math

import numpy as np
import pytest
import transformers
from transformers.convert_slow_tokenizer import bytes_to_unicode

import playground as pg
from tests.models.remote.stand_in import StandIn, Weights, no_logprobs, status

SGLANG = {"sglang": True, "gives_ids": False, "processed": True, "max_logprobs": 10_000}


@pytest.fixture(scope="module", params=["SentencePiece", "byte-level"])
def alike(request, tiny_folder):
    """A model in which many tokens decode to the same text."""
    if request.param == "SentencePiece":
        letters = "abcdefghijklmnopqrstuvwxyz"
        merges = [("▁", c) for c in letters] + [("▁" + c, d) for c in letters for d in "aeiou"]
        pieces = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256)), "▁", *letters]
        kind, end = transformers.LlamaTokenizer, "</s>"
    else:
        spelt = bytes_to_unicode()
        merges = [(spelt[first], spelt[b]) for first in b"\xc2\xc3" for b in range(0x80, 0xC0)]
        pieces = ["<|endoftext|>", *spelt.values()]
        kind, end = transformers.GPT2Tokenizer, "<|endoftext|>"
    pieces += ["".join(pair) for pair in merges]
    folder = tiny_folder(vocab_size=len(pieces), eos_token_id=pieces.index(end))
    kind(vocab={piece: i for i, piece in enumerate(pieces)}, merges=merges).save_pretrained(folder)
    return Weights(folder)


@pytest.mark.parametrize("names_itself", [True, False])
@pytest.mark.parametrize("pattern", ["[a-z é°À-ÿ]{12}", "( ?[xq]){4}", "[^\n]{8}"])
def test_sglang_gives_the_local_tokens_and_figures(pattern, names_itself, alike, connect):
    _, remote = connect(alike, **SGLANG, owner="sglang" if names_itself else "")
    local = pg.load_model(alike.folder, "cpu")
    ours, theirs = (pg.Session(m, pg.Regex(pattern), prompt="a be") for m in (remote, local))
    assert ours.run(jump_forward=False) == theirs.run(jump_forward=False)
    for index, (step, true) in enumerate(zip(ours.steps, theirs.steps, strict=True)):
        assert step.chosen.token_id == true.chosen.token_id
        low, high = step.pruned_interval
        assert low - 1e-3 <= true.pruned_mass <= high + 1e-3
        log_probs = np.asarray(theirs.log_probs(index))
        for candidate in (*step.top_allowed, *step.top_masked):
            assert candidate.log_prob == pytest.approx(log_probs[candidate.token_id], abs=1e-3)


@pytest.mark.parametrize("cannot", [{"takes_bias": False}, {"processed": False}])
def test_tokens_that_cannot_be_told_apart_get_no_figure(cannot, alike, connect):
    _, remote = connect(alike, **SGLANG | cannot)
    session = pg.Session(remote, pg.Regex("[a-z é]{8}"), prompt="a be")
    session.run(jump_forward=False)
    token_ids = session.prompt.token_ids
    for step in session.steps:
        true = alike.log_probs(token_ids)
        for candidate in (*step.top_allowed, *step.top_masked):
            assert candidate.log_prob == pytest.approx(true[candidate.token_id], abs=1e-3)
        assert math.exp(true[step.chosen.token_id]) <= math.exp(step.chosen.log_prob) + 1e-3
        token_ids += (step.chosen.token_id,)


def test_sglang_with_another_tokenizer_is_refused(alike, gpt2):
    refused = pytest.raises(pg.ModelError, match="is not the server's")
    with StandIn(alike, **SGLANG, owner="sglang") as server, refused:
        pg.load_model("served", base_url=server.url, tokenizer=gpt2.name)


def test_every_default_that_vllm_takes_from_a_generation_config_is_reset(connect):
    server, model = connect()
    pg.Session(model, pg.Regex("[0-9]{6}"), prompt="ab").run()
    neutral = {"repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0, "top_k": -1}
    neutral |= {"top_p": 1, "min_p": 0, "skip_special_tokens": True}
    assert server.requests
    for body in server.requests:
        assert body.items() >= neutral.items()
        assert {"temperature", "max_tokens"} <= body.keys()


def refuses_logprobs(handler):
    handler.reply(400, {"error": {"message": "logprobs is not supported"}})


@pytest.mark.parametrize("fault", [no_logprobs, refuses_logprobs, *map(status, (404, 405, 501))])
def test_a_server_with_no_logprobs_is_told_at_once_what_to_do(fault, weights):
    told = pytest.raises(pg.ModelError, match=r"(?s)no logprobs.*llama-server.*Ollama")
    with StandIn(weights, faults=[fault] * 20) as server, told:
        pg.load_model("served", base_url=server.url, tokenizer=weights.folder)
    # No request is sent twice.
    assert len({str(body) for body in server.requests}) == len(server.requests)


def test_ollama_is_told_before_a_tokenizer_is_asked_for(weights):
    with StandIn(weights, name="qwen3:8b", takes_ids=False, faults=[no_logprobs]) as server:
        with pytest.raises(pg.ModelError, match=r"(?s)no logprobs.*ollama show"):
            pg.load_model("qwen3:8b", base_url=server.url)
        with pytest.raises(pg.ModelError, match="--tokenizer"):  # Now it gives logprobs.
            pg.load_model("qwen3:8b", base_url=server.url)
