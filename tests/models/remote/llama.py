"""A real llama-server on loopback, serving SmolLM2 as a GGUF that is converted once."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROOT = Path(__file__).parents[3]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "decoding-playground"
MISSING = (
    "No llama-server on the PATH or in .llama/bin, so no real server was tested: `make llama`."
)


def program():
    return shutil.which("llama-server") or shutil.which("llama-server", path=ROOT / ".llama/bin")


def converted():
    target = CACHE / "SmolLM2-135M-Instruct-f32.gguf"
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = target.with_suffix(f".{os.getpid()}.part")
        convert(SMOL, draft)
        draft.replace(target)
    return target


def convert(name, path, amend=None):
    """`amend(writer, network)` may change what is written."""
    import gguf
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    tokenizer, config = transformers.AutoTokenizer.from_pretrained(name), network.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)

    ids, special = range(config.vocab_size), tokenizer.added_tokens_decoder
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([kinds.CONTROL if i in special else kinds.NORMAL for i in ids])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for key, parameter in network.named_parameters():  # The tied output is not listed again.
        weights = parameter.detach().numpy()
        # transformers rotates the halves of a head against each other, and llama.cpp neighbours.
        if count := heads.get(key.split(".")[-2]):
            halves = weights.reshape(count, 2, len(weights) // count // 2, -1)
            weights = halves.transpose(0, 2, 1, 3).reshape(weights.shape)
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight", ".bias"]), weights)
    if amend:
        amend(writer, network)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextlib.contextmanager
def serving():
    """Yields the address. The cache is float32, so that the figures are transformers'."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -t 1 -np 1 -c 1024 -ctk f32 -ctv f32 -fa off"
    command = [program(), "-m", converted(), *options.split(), "--cache-ram", "0"]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _healthy(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"llama-server did not start:\n{log.read()[-2000:]}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _healthy(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
