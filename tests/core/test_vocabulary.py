import numpy as np
import pytest

import playground as pg
from playground.core.vocabulary import pack_mask, partial_char, unpack_mask

TOKENS = [b"", b"a", b"b", b"c", b"d", b"ab", b"bcd", b"a"]


def test_without_a_tokenizer_a_text_gets_the_fewest_tokens_and_not_the_greedy_ones():
    assert pg.Vocabulary(TOKENS, [0]).encode("abcd") == [7, 6]


@pytest.mark.parametrize(("usual", "expected"), [([1, 2], [1, 2]), ([1], [5]), ([0, 1, 2], [5])])
def test_the_tokenizers_split_is_taken_only_if_it_spells_the_text(usual, expected):
    assert pg.Vocabulary(TOKENS, [0], usual_tokens=lambda text: usual).encode("ab") == expected


def test_a_character_that_no_token_spells_is_named_with_its_position():
    with pytest.raises(pg.InputError, match="spells 'é' at position 2"):
        pg.Vocabulary(TOKENS, [0]).encode("abé")


def test_the_partial_character_is_what_a_decoder_cannot_read_yet():
    data = "aé€🦩b".encode()
    for end in range(len(data) + 1):
        whole = data[:end].decode(errors="ignore").encode()
        assert whole + partial_char(data[:end]) == data[:end]


def test_a_packed_mask_has_the_first_token_in_the_lowest_bit():
    mask = np.isin(np.arange(10), [0, 9])
    assert pack_mask(mask) == b"\x01\x02"
    assert unpack_mask(pack_mask(mask), 10).tolist() == mask.tolist()
