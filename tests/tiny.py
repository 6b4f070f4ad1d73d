"""A small model with random weights and a byte tokenizer. It needs no network."""

import torch

CHAT_TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"


def save_tiny(folder, kind="llama", bos=True, **options):
    import tokenizers
    import transformers

    pieces = ["<end>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "ab"]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    tokenizer = transformers.GPT2Tokenizer(
        vocab,
        [("a", "b")],
        unk_token=None,
        eos_token="<end>",
        bos_token="<end>" if bos else None,
    )
    tokens = {"vocab_size": 264, "eos_token_id": 0}
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 64}
    config = transformers.AutoConfig.for_model(
        kind, initializer_range=0.3, **tokens | sizes | heads | options
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
