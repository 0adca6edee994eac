"""A tiny model with random weights for every text architecture that transformers has."""

import math

VOCABULARY = 320
_SIZES = {
    32: "hidden_size d_model n_embd n_embed emb_dim dim embedding_size embedding_dim embed_dim "
    "word_embed_proj_dim attention_hidden_size lru_width true_hidden_size intra_bottleneck_size "
    "input_embedding_size output_embedding_size pooler_hidden_size entity_emb_size mamba_d_ssm "
    "projection_dim out_hidden_size cross_attention_hidden_size",
    48: "intermediate_size ffn_dim d_ff dff n_inner d_inner hidden_dim encoder_ffn_dim "
    "decoder_ffn_dim ffn_hidden_size feed_forward_size moe_intermediate_size dim_ff "
    "shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp "
    "expert_ffn_hidden_size dense_intermediate_size moe_shared_expert_intermediate_size",
    4: "num_hidden_layers n_layer n_layers num_layers encoder_layers num_encoder_layers "
    "num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num num_blocks",
    2: "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_layers "
    "decoder_attention_heads num_decoder_layers num_key_value_heads num_kv_heads depth moe_k "
    "num_experts_per_tok moe_topk linear_num_key_heads linear_num_value_heads attention_heads "
    "num_encoder_attention_heads num_decoder_attention_heads index_n_heads",
    16: "head_dim d_kv d_head dim_head attention_head_size kv_channels v_head_dim kv_lora_rank "
    "q_lora_rank linear_key_head_dim linear_value_head_dim global_head_dim index_head_dim "
    "hidden_size_per_layer_input mamba_d_state state_size ssm_state_size entity_vocab_size "
    "mamba_chunk_size chunk_size",
    8: "rotary_dim qk_rope_head_dim qk_nope_head_dim",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace",
    0: "pad_token_id num_kv_shared_layers",
    VOCABULARY: "vocab_size src_vocab_size tgt_vocab_size decoder_vocab_size "
    "vocab_size_per_layer_input",
}
_SMALL = {name: size for size, names in _SIZES.items() for name in names.split()}
_SMALL |= {"bos_token_id": 1, "eos_token_id": 2}
_LATENT = {"head_dim": 8, "qk_head_dim": 16}  # in DeepSeek's attention, a head is its rotary part
_MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_ssm": 64}
_OWN = {
    "bamba": _MAMBA | {"attn_layer_indices": [1]},
    "falcon_h1": _MAMBA,
    "granitemoehybrid": _MAMBA | {"layer_types": ["mamba", "attention"] * 2},
    "dbrx": {"attn_config": {"rope_theta": 1e4, "kv_n_heads": 2, "clip_qkv": 8.0}},
    "esm": {"position_embedding_type": "rotary", "mask_token_id": 4},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"num_heads": 4},
    "reformer": {"axial_pos_embds": False, "attn_layers": ["local"] * 4},
    "xlstm": {"hidden_size": 128, "embedding_dim": 128},
    "xmod": {"languages": ["en_XX", "de_DE"], "default_language": "de_DE"},
    "zamba2": {
        "layers_block_type": ["mamba", "hybrid"] * 2,
        "n_mamba_heads": 4,
        "attention_head_dim": 32,
    },
    "zaya": {"num_experts_per_tok": 1},
}
# Defaults that are None, and that no published model leaves so.
_UNSET = "num_key_value_heads head_dim pad_token_id vocab_size num_experts_per_tok n_routed_experts"
_MOST_WEIGHTS = 20_000_000


def kinds():
    from transformers.models.auto import modeling_auto as auto

    tasks = "CAUSAL_LM MASKED_LM SEQ_TO_SEQ_CAUSAL_LM TEXT_ENCODING TOKEN_CLASSIFICATION"
    tasks += " IMAGE_TEXT_TO_TEXT"
    return sorted({k for t in tasks.split() for k in getattr(auto, f"MODEL_FOR_{t}_MAPPING_NAMES")})


def _shrunk(default, **own):
    from transformers import PreTrainedConfig

    fields = default.to_dict() | vars(default)
    small = {n: _SMALL[n] for n, value in fields.items() if n in _SMALL and type(value) is int}
    for name in _UNSET.split():
        if fields.get(name, 0) is None:
            small[name] = _SMALL[name]
    if "kv_lora_rank" in fields:
        small |= {name: size for name, size in _LATENT.items() if name in fields}
    if (
        default.model_type.startswith(
            ("qwen2_vl", "qwen2_5_vl", "qwen2_5_omni", "glm4v", "glm_ocr", "paddleocr")
        )
        and "rope_parameters" in fields
    ):
        rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
        small["rope_parameters"] = rope | {"partial_rotary_factor": 1.0}
    for name, value in fields.items():
        if isinstance(value, PreTrainedConfig):
            small[name] = _shrunk(value).to_dict()
    return type(default)(**small | _OWN.get(default.model_type, {}) | own)


def build(kind, **own):
    """With the head that its checkpoints are published with."""
    import torch
    import transformers
    from transformers.models.auto import modeling_auto as auto

    config = _shrunk(transformers.AutoConfig.for_model(kind), **own)
    tasks = "IMAGE_TEXT_TO_TEXT SEQ_TO_SEQ_CAUSAL_LM MASKED_LM CAUSAL_LM TOKEN_CLASSIFICATION"
    listed = (getattr(auto, f"MODEL_FOR_{task}_MAPPING_NAMES").get(kind) for task in tasks.split())
    name = next(filter(None, listed), None) or auto.MODEL_MAPPING_NAMES[kind]
    network = getattr(transformers, name)
    with torch.device("meta"):
        built = network(config)
    if (
        size := sum(math.prod(w.shape) for w in (*built.parameters(), *built.buffers()))
    ) > _MOST_WEIGHTS:
        raise MemoryError(f"{size:,} weights")
    torch.manual_seed(0)
    network = network(config).eval()
    for weights in network.parameters():  # so that a gain or a bias that is lost shows too
        if weights.requires_grad:
            weights.data += 0.05 * torch.randn_like(weights)
    return network


def tokenizer():
    """Of bytes, with a few merges. It has a beginning-of-text token, and adds none."""
    import tokenizers
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    special = {"pad": "<pad>", "bos": "<s>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}
    merges = [("Ġ", "t"), ("Ġt", "o"), ("Ġ", "R")]
    pieces = [*special.values(), *sorted(ByteLevel.alphabet()), *map("".join, merges)]
    own = tokenizers.Tokenizer(tokenizers.models.BPE({p: i for i, p in enumerate(pieces)}, merges))
    own.pre_tokenizer = ByteLevel(add_prefix_space=False)
    named = {f"{role}_token": token for role, token in special.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=own, **named)


def save(network, folder):
    network.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder
