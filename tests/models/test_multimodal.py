"""The oracle is one whole pass of the multimodal model itself."""

import json

import pytest
import torch
import transformers

import playground as pg
from playground.models import devices

SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
TEXT = SIZES | {"num_hidden_layers": 2, "num_key_value_heads": 2, "head_dim": 16}
TEXT |= {"vocab_size": 264, "initializer_range": 0.2, "eos_token_id": [0, 260], "pad_token_id": 0}
TOWER = SIZES | {"num_hidden_layers": 1}
MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}}
QWEN_TOWER = {"depth": 1, "hidden_size": 32, "num_heads": 2, "out_hidden_size": 32}
WRAPPERS = {
    "mistral3": {"text_config": TEXT, "vision_config": TOWER},
    "llava": {"text_config": TEXT, "vision_config": TOWER},
    "qwen3_vl": {"text_config": TEXT | MROPE, "vision_config": QWEN_TOWER},
    "glm4v": {"text_config": TEXT | MROPE, "vision_config": QWEN_TOWER | {"intermediate_size": 32}},
    "qwen2_audio": {"text_config": TEXT, "audio_config": {"encoder_layers": 1, "d_model": 40}},
    "paligemma": {"text_config": TEXT, "vision_config": TOWER, "projection_dim": 32},
}


@pytest.fixture
def saved(tiny, tmp_path):
    def save(kind, leave_out="nothing"):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **json.loads(json.dumps(WRAPPERS[kind])))
        wrapper = transformers.AutoModelForMultimodalLM.from_config(config).eval()
        kept = {key: value for key, value in wrapper.state_dict().items() if leave_out not in key}
        wrapper.save_pretrained(tmp_path, state_dict=kept)
        tiny.tokenizer.save_pretrained(tmp_path)
        return wrapper

    return save


@pytest.mark.parametrize("kind", sorted(WRAPPERS.keys() - {"paligemma"}))
def test_a_wrapper_gives_its_own_logits_on_text(kind, saved, tmp_path):
    wrapper = saved(kind)
    model = pg.load_model(tmp_path, "cpu")
    session = pg.Session(model, pg.Regex("[a-z]{9}"), prompt="hello")
    session.run(4)
    session.rewind(1)
    session.force("xyz")
    token_ids = [*session.prompt.token_ids, *(step.chosen.token_id for step in session.steps)]
    whole = wrapper(input_ids=torch.tensor([token_ids])).logits[0, 4:].log_softmax(-1).detach()
    for step in range(4):
        assert session.log_probs(step) == pytest.approx(whole[step].numpy(), abs=1e-4)
    (tmp_path / "generation_config.json").unlink()
    assert pg.load_vocabulary(tmp_path).eos_ids == model.vocabulary.eos_ids == {0, 260}
    assert devices.weight_bytes(wrapper.config, torch.float32) == 4 * wrapper.num_parameters()


def test_a_wrapper_that_reads_its_prompt_both_ways_is_refused(saved, tmp_path):
    saved("paligemma")
    with pytest.raises(pg.ModelError, match="not a causal"):
        pg.load_model(tmp_path, "cpu")


def test_only_the_weights_for_text_must_be_there(saved, tmp_path):
    saved("mistral3", leave_out="vision_tower")
    assert pg.load_model(tmp_path, "cpu").vocabulary.size == 264
    saved("mistral3", leave_out="language_model.norm")
    with pytest.raises(pg.ModelError, match=r"lacks the weights .*norm"):
        pg.load_model(tmp_path, "cpu")


@pytest.mark.parametrize(
    ("template", "is_taken"),
    [("{{ messages[0].content }}", True), ("{{ messages[0].content[0].text }}", False)],
)
def test_a_processors_template_is_taken_if_it_reads_text(template, is_taken, saved, tmp_path):
    saved("mistral3")
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    assert pg.load_model(tmp_path, "cpu").has_chat_template == is_taken
