import copy

import pytest

from playground.models.tokenizer import vocabulary_of


@pytest.fixture(scope="session")
def templated(small):
    """The small model under another chat template, with these special tokens."""

    def make(template, *special):
        model = copy.copy(small)
        model.tokenizer = copy.deepcopy(small.tokenizer)
        model.tokenizer.chat_template = template
        model.tokenizer.add_special_tokens({"extra_special_tokens": list(special)})
        model.vocabulary = vocabulary_of(model.tokenizer, "small", small.vocabulary.size, None)
        return model

    return make
