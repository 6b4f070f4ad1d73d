"""A model of transformers that runs in this process. From the top down:

model         holds the weights, and chooses a runner
scorer        caches the logits after each completion of one prompt
full_logits   masks one step's logits, draws from them and measures them, on the device
paged_runner  batches requests for logits, over the shared KV cache in `kv_cache/`
forward       makes one pass of such a batch, from a CUDA graph if so asked
runner        what a runner is, and a simple one for models that cannot use that cache
network       calls the module of transformers
"""
