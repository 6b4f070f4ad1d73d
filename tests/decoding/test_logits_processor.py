import re

import pytest
import torch

import playground as pg

PATTERN = "(ab|[c-f]){2,4}-[0-9]{2}"


def generate(model, processor, prompts, **options):
    inputs = model.tokenizer(prompts, return_tensors="pt", padding=True, padding_side="left")
    output = model.network.generate(
        **inputs, logits_processor=[processor], max_new_tokens=20, pad_token_id=0, **options
    )
    rows = output[:, inputs["input_ids"].shape[1] :].tolist()
    return [b"".join(map(model.vocabulary.token_bytes, row)).decode() for row in rows]


@pytest.fixture(scope="module")
def model(tiny_folder):
    model = pg.load_model(tiny_folder(), device="cpu")
    model.tokenizer.pad_token = model.tokenizer.eos_token
    return model


@pytest.mark.parametrize("engine", ["llguidance", "outlines", "csd"])
@pytest.mark.parametrize(
    ("options", "each"),
    [
        ({"do_sample": True, "top_k": 0, "num_return_sequences": 4}, 4),
        ({"num_beams": 8, "num_return_sequences": 3}, 3),
    ],
    ids=["samples", "beams"],
)
def test_every_sequence_has_its_own_state(model, engine, options, each):
    torch.manual_seed(0)
    processor = pg.LogitsProcessor(pg.Regex(PATTERN), model.vocabulary, engine)
    texts = generate(model, processor, ["go", "a longer one"], **options)
    assert len(texts) == 2 * each
    assert len(set(texts)) > 2
    assert [text for text in texts if not re.fullmatch(PATTERN, text)] == []


@pytest.mark.parametrize("pattern", [PATTERN, r"([a-z]{2})=\1"])
def test_greedy_writes_what_a_session_writes_each_time_it_is_used(model, pattern):
    processor = pg.LogitsProcessor(pg.Regex(pattern), model.vocabulary)
    for prompts in (["go", "a longer one"], ["go"], ["go"], ["gone"]):
        expected = [pg.Session(model, pg.Regex(pattern), prompt=p).run() for p in prompts]
        assert generate(model, processor, prompts, do_sample=False) == expected


def test_the_raw_scores_are_left_alone(model):
    scores = torch.zeros(1, model.vocabulary.size)
    masked = pg.LogitsProcessor(pg.Regex("[cd]"), model.vocabulary)(torch.tensor([[5]]), scores)
    assert (int(masked.isfinite().sum()), bool(scores.isfinite().all())) == (2, True)


def test_the_vocabulary_of_another_model_is_refused(model, smol_vocabulary):
    with pytest.raises(pg.InputError, match="264 logits"):
        generate(model, pg.LogitsProcessor(pg.Regex("a"), smol_vocabulary), ["go"])
