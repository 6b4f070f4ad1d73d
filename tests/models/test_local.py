import json

import pytest
import torch

import playground as pg


def test_a_step_is_one_pass_over_one_token_also_after_a_rewind(tiny):
    lengths = []
    hook = tiny.network.register_forward_pre_hook(
        lambda module, args, inputs: lengths.append(inputs["input_ids"].shape[1]), with_kwargs=True
    )
    session = pg.Session(tiny, pg.Regex("[0-9]{9}"), prompt="hello")
    session.run(4)
    session.rewind(1)
    session.force(str((int(session.text) + 1) % 10) * 3)
    hook.remove()
    assert lengths == [5] + [1] * (len(lengths) - 1)
    assert len(lengths) in (5, 6)  # A pass that the first run made is not made again.


def test_a_cpu_gets_float32_whatever_the_config_says(smol, tiny_folder):
    assert smol.dtype == torch.float32
    assert pg.load_model(tiny_folder(), "cpu", dtype="bfloat16").dtype == torch.bfloat16


def test_progress_is_reported(tiny_folder):
    heard = []
    pg.load_model(tiny_folder(), progress=lambda message, share: heard.append(message))
    assert heard == ["Fetching the tokenizer", "Loading the weights"]


def test_remote_code_is_never_run(tiny_folder):
    folder = tiny_folder()
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.C", "AutoModelForCausalLM": "own.M"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(pg.ModelError, match="never run"):
        pg.load_model(folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("./no/such/folder", {}, "No model called './no/such/folder'"),
        ("not a name", {}, "No model called"),
        ("", {}, "No model was named"),
        ("google-t5/t5-small", {}, "not a causal language model"),
        ("x", {"device": "tpu"}, "no device 'tpu'"),
        ("x", {"dtype": "int4"}, "'int4' is not supported"),
    ],
)
def test_a_model_that_cannot_load_says_why(name, options, words):
    with pytest.raises(pg.ModelError, match=words):
        pg.load_model(name, **options)


def test_missing_weights_get_a_plain_message(tiny_folder):
    folder = tiny_folder()
    (folder / "model.safetensors").unlink()
    with pytest.raises(pg.ModelError, match="cannot be loaded"):
        pg.load_model(folder)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"prompt": "x" * 65}, "65 tokens.*context of 64"),
        ({"prompt": "\ud800"}, "surrogate"),
        ({"prompt": "a", "messages": []}, "not both"),
        ({"messages": [{"role": "user", "content": "a"}]}, "no chat template"),
    ],
)
def test_a_prompt_that_cannot_be_read_says_why(tiny, options, words):
    with pytest.raises(pg.InputError, match=words):
        pg.Session(tiny, None, **options)


def test_an_empty_prompt_is_the_start_token_if_there_is_one(tiny, tiny_folder):
    assert pg.Session(tiny, None, prompt="").prompt.token_ids == (0,)
    with pytest.raises(pg.InputError, match="no start token"):
        pg.Session(pg.load_model(tiny_folder(bos=False)), None, prompt="")


def test_messages_are_rendered_by_the_template_once(smol):
    messages = [{"role": "user", "content": "Hi"}]
    expected = smol.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert list(pg.Session(smol, None, messages=messages).prompt.token_ids) == expected
    with pytest.raises(pg.InputError, match=r"messages\[0\]: it needs a role"):
        pg.Session(smol, None, messages=["Hi"])
