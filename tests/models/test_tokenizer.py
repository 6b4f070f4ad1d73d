import pytest
import tokenizers
import transformers

import playground as pg
from tests.conftest import GPT2, SMOL

TEXTS = ["", "a", " a", "  two  spaces ", "Maria López\n\t🦩", "<|endoftext|></s>", "ﬁ ▁ e\u0301"]


@pytest.fixture(scope="module")
def llama_like(tmp_path_factory):
    """SentencePiece with byte fallback, an added token, two end tokens and padded logits."""
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256)), "▁", "a", "▁a", "é"]
    tokenizer = transformers.LlamaTokenizer(
        vocab={p: i for i, p in enumerate(pieces)}, merges=[("▁", "a")]
    )
    tokenizer.add_tokens([tokenizers.AddedToken("<tool>", special=False)])
    tokenizer.add_special_tokens({"additional_special_tokens": ["<eot>"]})
    folder = tmp_path_factory.mktemp("llama")
    tokenizer.save_pretrained(folder)
    transformers.LlamaConfig(vocab_size=272).save_pretrained(folder)
    transformers.GenerationConfig(eos_token_id=[264]).save_pretrained(folder)
    return pg.load_vocabulary(folder)


def test_sentencepiece_tokens_have_their_bytes(llama_like):
    spelt = [llama_like.token_bytes(i) for i in (0, 1, 2, 3, 3 + 0xE9, *range(259, 266), 271)]
    assert spelt == [
        b"",
        b"",
        b"",
        b"\0",
        b"\xe9",
        b" ",
        b"a",
        b" a",
        "é".encode(),
        b"<tool>",
        b"",
        b"",
        b"",
    ]
    assert (llama_like.size, llama_like.eos_ids) == (272, {2, 264})


def test_sentencepiece_adds_and_drops_no_first_space(llama_like):
    assert llama_like.encode("a a") == [260, 261]
    assert llama_like.encode(" a") == [261]


@pytest.mark.parametrize("engine", ["llguidance", "outlines", "csd"])
def test_a_byte_fallback_is_allowed_beside_its_twin(llama_like, engine):
    mask = pg.compile(pg.Regex("[aé]"), llama_like, engine).mask()
    assert mask.nonzero()[0].tolist() == [3 + ord("a"), 3 + 0xC3, 260, 262]


@pytest.mark.parametrize("name", [SMOL, GPT2, None])
def test_encode_spells_exactly_the_text(name, llama_like):
    vocabulary = pg.load_vocabulary(name) if name else llama_like
    for text in TEXTS:
        pieces = [vocabulary.token_bytes(i) for i in vocabulary.encode(text)]
        assert all(pieces)
        assert b"".join(pieces) == text.encode()


@pytest.mark.parametrize("name", [SMOL, GPT2])
def test_byte_level_tokens_agree_with_the_tokenizer(name):
    vocabulary, tokenizer = (
        pg.load_vocabulary(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    decoded = tokenizer.backend_tokenizer.decode_batch([[i] for i in range(vocabulary.size)])
    assert [token.decode(errors="replace") for token in vocabulary.tokens] == decoded
    assert vocabulary.encode("Maria López is 34.") == tokenizer.encode("Maria López is 34.")


def test_a_unigram_vocabulary_is_padded_and_says_what_it_cannot_spell():
    vocabulary = pg.load_vocabulary("google-t5/t5-small")
    assert (vocabulary.size, vocabulary.eos_ids) == (32128, {1})
    assert [vocabulary.token_bytes(i) for i in vocabulary.encode(" Hello world")] == [
        b" Hello",
        b" world",
    ]
    assert (
        b"".join(map(vocabulary.token_bytes, vocabulary.encode("Hello  </s>".replace("<", ""))))
        == b"Hello  /s>"
    )
    with pytest.raises(pg.InputError, match="'🦩' at position 2"):
        vocabulary.encode("a 🦩")


def test_a_tokenizer_without_fixed_bytes_is_refused(tmp_path):
    transformers.BertTokenizer(
        vocab={"[UNK]": 0, "[SEP]": 1, "a": 2}, eos_token="[SEP]"
    ).save_pretrained(tmp_path)
    with pytest.raises(pg.ModelError, match="neither byte-level BPE nor SentencePiece"):
        pg.load_vocabulary(tmp_path)
