"""A model's dimensions, from its config.json."""

from dataclasses import dataclass

from ..agent.engine.tasks import ENCODERS
from ..contract.preflight import ModelConfig

# Marks of models that share, compress or replace their KV cache in ways that are not modelled here.
_OTHER_CACHES = (
    "attention_chunk_size",
    "attn_layer_period",
    "attn_type_list",
    "block_configs",
    "cla_share_factor",
    "compress_ratios",
    "hybrid_layer_pattern",
    "hybrid_override_pattern",
    "layer_group_size",
    "layers_block_type",
    "linear_attn_config",
    "mamba_d_state",
    "num_kv_shared_layers",
)


class ShapeError(ValueError):
    """The config lacks a dimension that every transformer has."""


@dataclass(frozen=True)
class Linear:
    """The linear-attention layers of a hybrid model."""

    layers: int
    key_heads: int
    value_heads: int
    key_dim: int
    value_dim: int
    kernel: int

    @property
    def conv_width(self) -> int:
        return 2 * self.key_heads * self.key_dim + self.value_heads * self.value_dim


@dataclass(frozen=True)
class Shape:
    layers: int
    draft_layers: int
    full_layers: int
    """Layers known to cache every token."""
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    latent: int
    """Width of an MLA model's cache entry, else 0."""
    linear: Linear | None
    dense_width: int
    moe_layers: int
    experts: int
    expert_width: int
    shared_width: int
    other_parameters: int

    @property
    def expert_parameters(self) -> int:
        return self.moe_layers * self.experts * 3 * self.hidden * self.expert_width


def count(config: ModelConfig, *keys: str) -> int:
    """The first of these keys that holds a positive whole number, else 0."""
    return next((config[key] for key in keys if type(config.get(key)) is int and config[key] > 0), 0)


def shape_of(config: ModelConfig) -> Shape:
    layers = _required(config, "num_hidden_layers", "n_layer", "num_layers")
    hidden = _required(config, "hidden_size", "n_embd", "d_model")
    heads = _required(config, "num_attention_heads", "n_head")
    kv_heads = count(config, "num_key_value_heads", "multi_query_group_num", "num_kv_heads") or (
        1 if config.get("multi_query") else heads
    )
    head_dim = count(config, "head_dim") or hidden // heads
    rank = count(config, "kv_lora_rank")
    experts = count(config, "n_routed_experts", "num_experts", "num_local_experts", "moe_num_experts")
    dense_width = count(config, "intermediate_size", "ffn_hidden_size")
    expert_width = (count(config, "moe_intermediate_size") or dense_width) if experts else 0
    shared_width = count(config, "shared_expert_intermediate_size") or expert_width * count(
        config, "n_shared_experts"
    )
    sparse_step = count(config, "decoder_sparse_step", "interleave_moe_layer_step") or 1
    moe_layers = max(0, layers - count(config, "first_k_dense_replace")) // sparse_step if experts else 0
    attention = (
        _latent_parameters(config, hidden, heads) if rank else 2 * hidden * head_dim * (heads + kv_heads)
    )
    # An encoder caches nothing and has no output table, and most have no gate in their layers.
    encoder = _is_encoder(config)
    tables, matrices = 1 if config.get("tie_word_embeddings") or encoder else 2, 2 if encoder else 3
    full_layers = 0 if encoder else _full_layers(config, layers)
    return Shape(
        layers=layers,
        draft_layers=count(config, "num_nextn_predict_layers", "mtp_num_hidden_layers"),
        full_layers=full_layers,
        hidden=hidden,
        heads=heads,
        kv_heads=kv_heads,
        head_dim=head_dim,
        latent=rank + count(config, "qk_rope_head_dim") if rank else 0,
        linear=_linear(config, layers - full_layers),
        dense_width=dense_width if moe_layers < layers else 0,
        moe_layers=moe_layers,
        experts=experts,
        expert_width=expert_width,
        shared_width=shared_width,
        other_parameters=layers * attention
        + matrices * hidden * ((layers - moe_layers) * dense_width + moe_layers * shared_width)
        + tables * hidden * count(config, "vocab_size"),
    )


def _required(config: ModelConfig, *keys: str) -> int:
    if not count(config, *keys):
        raise ShapeError(f"config.json has no usable {keys[0]}")
    return count(config, *keys)


def _is_encoder(config: ModelConfig) -> bool:
    names = config.get("architectures")
    name = str(names[0]) if isinstance(names, list) and names else ""
    return config.get("is_causal") is False or name.startswith(ENCODERS) or "Bidirectional" in name


def _full_layers(config: ModelConfig, layers: int) -> int:
    if any(config.get(key) for key in _OTHER_CACHES):
        return 0
    if isinstance(config.get("layer_types"), list):
        return sum(kind in ("full_attention", "attention") for kind in config["layer_types"])
    if period := count(config, "full_attention_interval", "sliding_window_pattern"):
        return layers // period
    return 0 if config.get("sliding_window") and config.get("use_sliding_window", True) else layers


def _linear(config: ModelConfig, layers: int) -> Linear | None:
    names = ("num_key_heads", "num_value_heads", "key_head_dim", "value_head_dim", "conv_kernel_dim")
    sizes = [count(config, f"linear_{name}") for name in names]
    return Linear(layers, *sizes) if all(sizes) else None


def _latent_parameters(config: ModelConfig, hidden: int, heads: int) -> int:
    q_rank, kv_rank = count(config, "q_lora_rank"), count(config, "kv_lora_rank")
    plain, rope, value = (count(config, f"{part}_head_dim") for part in ("qk_nope", "qk_rope", "v"))
    query = hidden * q_rank + (q_rank or hidden) * heads * (plain + rope)
    return query + hidden * (kv_rank + rope) + kv_rank * heads * (plain + value) + heads * value * hidden
