"""How the weights are stored, and whether the flags agree."""

from collections.abc import Collection, Iterator

from ..contract.findings import Finding
from ..contract.launch import Flags
from ..contract.preflight import ModelConfig
from .settings import overridden
from .shape import count

_ASCEND_DESCRIPTION = "quant_model_description.json"
_SIDE_FILES = {"quantize_config.json", "quant_config.json"}
# vLLM swaps kernels within a family (awq for awq_marlin), never between these.
_FAMILIES = ("awq", "gptq", "fp8", "bitsandbytes", "ascend")
_BITS_BY_NAME = {"fp4": 4, "awq": 4, "gptq": 4, "bitsandbytes": 4, "int4": 4}


def quantization_findings(config: ModelConfig, flags: Flags, files: Collection[str]) -> Iterator[Finding]:
    config = overridden(config, flags)
    stored, asked = _method(config), str(flags.get("quantization") or "")
    described = _ASCEND_DESCRIPTION in files
    if {_family(stored), _family(asked)} <= set(_FAMILIES) and _family(stored) != _family(asked):
        fault = f"the weights are {stored}, but serve.args has `quantization: {asked}`"
        yield Finding("quantization", f"{fault}. Remove the flag, or use {asked} weights.")
    elif _family(asked) in ("ascend", "awq", "gptq") and not (
        _section(config) or described or _SIDE_FILES & set(files)
    ):
        fault = f"serve.args has `quantization: {asked}`, but the weights are not quantized"
        yield Finding("quantization", f"{fault}. Remove the flag, or use {asked} weights.")
    elif described and not asked:
        fault = f"the weights come with {_ASCEND_DESCRIPTION}, which older images read only when asked"
        yield Finding("quantization", f"{fault}. Add `quantization: ascend` to serve.args.", "warning")
    if asked == "ascend" and dtype(config, flags) in ("float16", "half"):
        fault = "the model runs as float16, which the quantized kernels of Atlas A2 refuse"
        advice = "Set `dtype: bfloat16` in serve.args, or patch torch_dtype in model.patches."
        yield Finding("dtype", f"{fault}. {advice}", "warning")


def stored_quantization(config: ModelConfig, files: Collection[str]) -> str:
    """Empty for weights that are not quantized."""
    return _method(config) or ("ascend" if _ASCEND_DESCRIPTION in files else "")


def fp8_block(config: ModelConfig) -> int:
    """The side of an FP8 quantization block, or 0."""
    block = _section(config).get("weight_block_size")
    is_block = _method(config) == "fp8" and isinstance(block, list) and block and type(block[0]) is int
    return int(block[0]) if is_block and block else 0


def dtype(config: ModelConfig, flags: Flags) -> str:
    if flags.get("dtype", "auto") != "auto":
        return str(flags["dtype"])
    # vLLM serves float32 weights in 16 bits unless told otherwise.
    return _stored_dtype(config).replace("float32", "bfloat16")


def activation_bits(config: ModelConfig, flags: Flags) -> int:
    return 32 if dtype(config, flags) in ("float32", "float") else 16


def served_bits(config: ModelConfig, flags: Flags) -> int:
    """Bits for each weight on the device."""
    section = _section(config)
    if not section and not flags.get("quantization"):
        return activation_bits(config, flags)
    if count(section, "bits", "w_bit"):
        return count(section, "bits", "w_bit")
    described = str(section or flags["quantization"]).lower()
    if "'num_bits': 4" in described:
        return 4
    return next((bits for name, bits in _BITS_BY_NAME.items() if name in described), 8)


def load_ratio(config: ModelConfig, flags: Flags) -> float:
    """Bytes on the device for each byte of the files, which are converted unless already quantized."""
    if _section(config) or flags.get("quantization") == "ascend":
        return 1
    return served_bits(config, flags) / (32 if _stored_dtype(config) == "float32" else 16)


def _stored_dtype(config: ModelConfig) -> str:
    return str(config.get("torch_dtype") or config.get("dtype") or "bfloat16")


def _section(config: ModelConfig) -> ModelConfig:
    section = config.get("quantization_config")
    return section if isinstance(section, dict) else {}


def _method(config: ModelConfig) -> str:
    return str(_section(config).get("quant_method") or "").lower()


def _family(method: str) -> str:
    return method.split("_")[0]
