"""Tiny models with random weights, of many architectures. Their windows are a few tokens wide."""

import copy

import torch
import transformers

# Each is given to the configurations that have a field of that name.
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 1024,
    "sliding_window": 8,
    "attention_chunk_size": 8,
    # Experts
    "moe_intermediate_size": 16,
    "shared_expert_intermediate_size": 16,
    "moe_shared_expert_intermediate_size": 16,
    "shared_intermediate_size": 16,
    "intermediate_size_mlp": 32,
    "num_experts": 4,
    "num_local_experts": 4,
    "n_routed_experts": 4,
    "num_experts_per_tok": 2,
    "n_group": 1,
    "topk_group": 1,
    "first_k_dense_replace": 1,
    # Latent attention
    "kv_lora_rank": 16,
    "q_lora_rank": 16,
    "qk_rope_head_dim": 8,
    "qk_nope_head_dim": 8,
    "v_head_dim": 16,
    "index_topk": 8,
    "index_n_heads": 8,
    "index_head_dim": 16,
    # Recurrent layers
    "state_size": 8,
    "ssm_state_size": 8,
    "mamba_d_state": 8,
    "mamba_d_ssm": 64,
    "mamba_n_heads": 4,
    "mamba_num_heads": 4,
    "mamba_d_head": 16,
    "mamba_head_dim": 16,
    "n_groups": 1,
    "chunk_size": 8,
    "mamba_chunk_size": 8,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    # Gemma's embeddings for each layer
    "vocab_size_per_layer_input": 264,
    "hidden_size_per_layer_input": 8,
}
TOKENS = {"vocab_size": 264, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
SLIDING = {"layer_types": ["sliding_attention", "full_attention"]}
LINEAR = {"layer_types": ["linear_attention", "full_attention"]}
SHARED_KV = {
    "num_hidden_layers": 4,
    "num_kv_shared_layers": 2,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
}
SWITCH = 16  # The length after which the rotary embeddings below change.
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 8,
    "long_factor": [4.0] * 8,
    "original_max_position_embeddings": SWITCH,
}
PHI = {"rope_parameters": LONGROPE, "original_max_position_embeddings": SWITCH}
DYNAMIC = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 1e4}

# By the runner that each must get. A name is a model type, and then perhaps a variant.
PAGED = {
    "llama": {"num_key_value_heads": 1},
    "gpt2": {},
    "gpt_neox": {},
    "opt": {"ffn_dim": 32, "word_embed_proj_dim": 32, "init_std": 0.2},
    "phi3": {},
    "mistral": {},
    "mixtral": {},
    "qwen3": {},
    "qwen3_moe": {},
    "olmo3": SLIDING,
    "cohere2": SLIDING,
    "gemma2": {},
    "gemma3_text": SLIDING,
    "gemma3n_text": SHARED_KV | {"laurel_rank": 4, "activation_sparsity_pattern": [0.0] * 4},
    "gemma4_text": SHARED_KV | {"global_head_dim": 32},
    "gpt_oss": {},
    "glm4_moe": {},
    "minimax_m2": {},
    "deepseek_v2": {"head_dim": 8},
    "deepseek_v3": {"head_dim": 8},
}
CHECKPOINTED = {
    "bloom": {},
    "llama4_text": {"no_rope_layers": [1, 0], "floor_scale": 4},
    "phi3 longrope": PHI | {"sliding_window": 4096},
    "phi3 longrope, sliding": PHI,
    "phimoe longrope": {"rope_parameters": LONGROPE | {"short_mscale": 1.1, "long_mscale": 1.3}},
    "llama dynamic": {"rope_parameters": DYNAMIC, "max_position_embeddings": SWITCH},
    "gemma3_text dynamic": SLIDING
    | {
        "max_position_embeddings": SWITCH,
        "rope_parameters": {
            "full_attention": DYNAMIC,
            "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
        },
    },
    "mamba2": {"num_heads": 4},
    "mamba2 with limits": {"num_heads": 4, "time_step_limit": (0.02, 0.05)},
    "qwen3_next": LINEAR,
    "qwen3_5_text": LINEAR,
    "qwen3_5_moe_text": LINEAR,
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "granitemoehybrid": LINEAR,
    "nemotron_h": {"layers_block_type": ["mamba", "moe", "attention", "mlp"]},
    "bamba": {"attn_layer_indices": [1]},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"], "n_mamba_heads": 4},
    "falcon_h1": {},
    "kimi_linear": LINEAR | {"linear_head_dim": 8, "linear_num_heads": 2, "head_dim": 8},
    "deepseek_v32": {"head_dim": 8},
    "deepseek_v4": {},
    "rwkv": {},
}
ONE_AT_A_TIME = {
    "mamba": {},
    "zamba": {"num_hidden_layers": 4, "layers_block_type": ["mamba", "hybrid"] * 2},
    "falcon_mamba": {},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
}
UNCACHED = {
    "openai-gpt": {},
    "bert": {},
    "minimax": LINEAR | {"block_size": 8},
    "recurrent_gemma": {"block_types": ["recurrent", "attention"], "attention_window_size": 8},
}
ARCHITECTURES = PAGED | CHECKPOINTED | ONE_AT_A_TIME | UNCACHED


def tiny_network(name):
    config_class = transformers.CONFIG_MAPPING[name.split()[0]]
    fields = {*config_class.__dataclass_fields__, *config_class.attribute_map}
    options = {field: size for field, size in SIZES.items() if field in fields}
    options |= TOKENS | copy.deepcopy(ARCHITECTURES.get(name, {}))
    torch.manual_seed(0)
    config = config_class(initializer_range=0.2, **options)
    return transformers.AutoModelForCausalLM.from_config(config).eval()
