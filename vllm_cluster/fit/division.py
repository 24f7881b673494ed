"""Whether the parallel sizes divide the model."""

from collections.abc import Iterator
from dataclasses import replace

from ..contract.findings import Finding
from ..contract.launch import Flags
from ..contract.preflight import ModelConfig
from .quantization import fp8_block
from .settings import Settings, overridden
from .shape import Shape, shape_of


def division_findings(config: ModelConfig, flags: Flags) -> Iterator[Finding]:
    config = overridden(config, flags)
    shape, settings, block = shape_of(config), Settings.of(flags), fp8_block(config)
    for check, fault in _faults(shape, settings, block):
        sizes = ", ".join(map(str, tensor_sizes(shape, settings, block)))
        advice = (
            f"Set serve.parallel.tensor to one of {sizes}, and give the other cards to pipeline or data."
            if sizes
            else "Set `enable-expert-parallel: true` in serve.args, or lower serve.parallel.data."
        )
        yield Finding(check, f"{fault}. {advice}")
    yield from _expert_findings(config, shape, settings, flags)


def tensor_sizes(shape: Shape, settings: Settings, block: int) -> list[int]:
    """Every tensor size that divides this model."""
    sizes = range(1, min(shape.heads, 1024) + 1)
    return [size for size in sizes if not any(_faults(shape, replace(settings, tensor=size), block))]


def has_experts(config: ModelConfig) -> bool:
    return any(value and ("expert" in key or "moe" in key) for key, value in config.items())


def _faults(shape: Shape, settings: Settings, block: int) -> Iterator[tuple[str, str]]:
    tensor = settings.tensor
    if shape.heads % tensor:
        yield "heads", f"the model's {shape.heads} attention heads do not divide by tensor size {tensor}"
        return
    if not shape.latent and max(shape.kv_heads, tensor) % min(shape.kv_heads, tensor):
        yield "heads", f"the model's {shape.kv_heads} KV heads cannot be shared among tensor size {tensor}"
    if shape.linear and (shape.linear.key_heads % tensor or shape.linear.value_heads % tensor):
        heads = f"{shape.linear.key_heads} key and {shape.linear.value_heads} value heads"
        yield "heads", f"the {heads} of linear attention do not divide by tensor size {tensor}"
    for part, width, slices in _sliced_layers(shape, settings):
        if width % slices:
            yield "layer-width", f"the {part} width {width} does not divide into {slices} slices"
        elif block and slices > 1 and width // slices % block:
            fault = f"{slices} slices of the {part} width {width} are {width // slices} wide"
            yield "fp8-block", f"{fault}, which is no multiple of the FP8 block of {block}"


def _sliced_layers(shape: Shape, settings: Settings) -> Iterator[tuple[str, int, int]]:
    yield "dense layers'", shape.dense_width, settings.tensor
    if not settings.expert_parallel:
        yield "experts'", shape.expert_width, settings.tensor * settings.data
    # With both expert and data parallelism, vLLM may keep the shared expert whole.
    if not (settings.expert_parallel and settings.data > 1):
        yield "shared expert's", shape.shared_width, settings.tensor


def _expert_findings(
    config: ModelConfig, shape: Shape, settings: Settings, flags: Flags
) -> Iterator[Finding]:
    if not settings.expert_parallel:
        return
    ranks = settings.tensor * settings.data
    if not has_experts(config):
        advice = "Remove enable-expert-parallel from serve.args."
        yield Finding("experts", f"the model has no experts to spread. {advice}")
    elif shape.experts % ranks and not flags.get("enable-eplb"):
        fault = f"{shape.experts} experts do not divide among {ranks} cards (tensor x data)"
        yield Finding("experts", f"{fault}. Some kernels need an even split.", "warning")
