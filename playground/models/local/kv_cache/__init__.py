"""One key-value cache for all runs on a model, paged with one token to a page.

`pool` holds the keys and values in numbered slots. A sequence is a list of slots, so branches,
batches and a cached prefix share what they have in common without a copy. After the prompt "A B",
the completions "C D" and "C E" might be the slots [1, 2, 3, 4] and [1, 2, 3, 5]. `allocator` knows
which run holds which slots, and evicts.

The ideas are those of PagedAttention (Kwon et al. 2023) and RadixAttention (Zheng et al. 2024).
There is no attention kernel of our own: a pass gathers its slots into the cache of transformers.

A model that cannot be paged keeps `checkpoints` of its own cache. `budget` bounds both kinds.
"""
