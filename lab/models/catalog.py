"""The shapes and sizes of the models that the shipped stacks and the tests serve."""

from dataclasses import dataclass, field
from typing import Any

FP8 = {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}


@dataclass(frozen=True)
class Model:
    config: dict[str, Any]
    total_bytes: int
    tensor_dtype: str
    shards: int = 8
    tokenizer_class: str = "LlamaTokenizerFast"
    ascend_quantized: bool = False
    sparse: bool = True
    documents: dict[str, object] = field(default_factory=dict)
    """Further JSON files, by name."""


def _deepseek(dtype: str) -> dict[str, Any]:
    return {
        "architectures": ["DeepseekV3ForCausalLM"],
        "model_type": "deepseek_v3",
        "torch_dtype": dtype,
        "vocab_size": 129280,
        "max_position_embeddings": 163840,
        "hidden_size": 7168,
        "intermediate_size": 18432,
        "num_hidden_layers": 61,
        "first_k_dense_replace": 3,
        "num_nextn_predict_layers": 1,
        "num_attention_heads": 128,
        "num_key_value_heads": 128,
        "q_lora_rank": 1536,
        "kv_lora_rank": 512,
        "qk_nope_head_dim": 128,
        "qk_rope_head_dim": 64,
        "v_head_dim": 128,
        "n_routed_experts": 256,
        "n_shared_experts": 1,
        "num_experts_per_tok": 8,
        "moe_intermediate_size": 2048,
    }


def _qwen(*, layers: int, hidden: int, heads: int, experts: int, top_k: int, width: int) -> dict[str, Any]:
    return {
        "architectures": ["Qwen3_5MoeForConditionalGeneration"],
        "model_type": "qwen3_5_moe",
        "text_config": {
            "model_type": "qwen3_5_moe_text",
            "dtype": "bfloat16",
            "vocab_size": 248320,
            "max_position_embeddings": 262144,
            "hidden_size": hidden,
            "num_hidden_layers": layers,
            "mtp_num_hidden_layers": 1,
            "num_attention_heads": heads,
            "num_key_value_heads": 2,
            "head_dim": 256,
            "num_experts": experts,
            "num_experts_per_tok": top_k,
            "moe_intermediate_size": width,
            "shared_expert_intermediate_size": width,
            "full_attention_interval": 4,
            "layer_types": (["linear_attention"] * 3 + ["full_attention"]) * (layers // 4),
            "linear_num_key_heads": 16,
            "linear_num_value_heads": 2 * heads,
            "linear_key_head_dim": 128,
            "linear_value_head_dim": 128,
            "linear_conv_kernel_dim": 4,
            "mamba_ssm_dtype": "float32",
        },
    }


def _minilm(architecture: str, documents: dict[str, object], **more: object) -> Model:
    config = {
        "architectures": [architecture],
        "model_type": "bert",
        "vocab_size": 30522,
        "max_position_embeddings": 512,
        "hidden_size": 384,
        "intermediate_size": 1536,
        "num_hidden_layers": 6,
        "num_attention_heads": 12,
    }
    return Model(config | more, 90_900_000, "F32", 1, "BertTokenizer", documents=documents)


_MEAN_POOLING: dict[str, object] = {
    "modules.json": [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (path, kind) in enumerate(
            [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")]
        )
    ],
    "1_Pooling/config.json": {"word_embedding_dimension": 384, "pooling_mode_mean_tokens": True},
    "sentence_bert_config.json": {"max_seq_length": 256, "do_lower_case": False},
}
_QWEN_35B = _qwen(layers=40, hidden=2048, heads=16, experts=256, top_k=8, width=512)
_QWEN_397B = _qwen(layers=60, hidden=4096, heads=32, experts=512, top_k=10, width=1024)

MODELS = {
    "all-MiniLM-L6-v2": _minilm("BertModel", _MEAN_POOLING),
    "ms-marco-MiniLM-L6-v2": _minilm("BertForSequenceClassification", {}, id2label={"0": "LABEL_0"}),
    "DeepSeek-R1": Model({**_deepseek("bfloat16"), "quantization_config": FP8}, 688_600_000_000, "F8_E4M3"),
    "DeepSeek-V3.1-w8a8": Model(_deepseek("float16"), 688_000_000_000, "I8", ascend_quantized=True),
    "qwen35_397b_w8a8_mtp": Model(
        _QWEN_397B, 410_000_000_000, "I8", tokenizer_class="Qwen2Tokenizer", ascend_quantized=True
    ),
    "Qwen3.5-35B-A3B": Model(_QWEN_35B, 71_900_000_000, "BF16", tokenizer_class="Qwen2Tokenizer"),
    "Qwen3.6-35B-A3B-Opus-abliterated-FP8": Model(
        {**_QWEN_35B, "quantization_config": FP8},
        37_500_000_000,
        "F8_E4M3",
        tokenizer_class="TokenizersBackend",
    ),
}

SMALL = Model(
    {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "torch_dtype": "bfloat16",
        "vocab_size": 1024,
        "max_position_embeddings": 8192,
        "hidden_size": 128,
        "intermediate_size": 512,
        "num_hidden_layers": 4,
        "num_attention_heads": 16,
        "num_key_value_heads": 16,
    },
    total_bytes=2 << 20,
    tensor_dtype="BF16",
    shards=2,
    sparse=False,
)
