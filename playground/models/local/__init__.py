"""A model of transformers that runs in this process. From the top down:

model              holds the weights and a runner
probe              chooses the fastest runner that gives the model's true logits
scorer             caches the logits after each completion of one prompt
full_logits        masks one step's logits, draws from them and measures them, on the device
paged_runner       batches requests for logits, over the shared KV cache in `kv_cache/`
forward            makes one pass of such a batch, from a CUDA graph if so asked
checkpoint_runner  runs recurrent and hybrid models, from saved copies of their own cache
runner             what a runner is, and one with no cache
network            calls the module of transformers
cpu_layers         computes its linear layers and its norms in quicker ways
rope               knows at which lengths the rotary embedding changes
"""
