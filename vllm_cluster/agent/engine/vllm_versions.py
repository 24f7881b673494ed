"""What differs between vLLM's versions. No other module names one."""

from __future__ import annotations

from ..versions import older

# The first release with each feature.
FIRST_WITH = {
    "negated-switches": "0.8.5",
    "data-parallel": "0.9.0",
    # Before it, every prompt is logged unless --disable-log-requests is given.
    "quiet-requests": "0.10.1",
    # Before it, --task does its work.
    "runner": "0.10.1",
    "nnodes": "0.11.1",
    # No version reads it on the routes for embeddings and reranking.
    "rank-header": "0.11.1",
    # A decoder can compute what it failed to fetch, and counts what it did fetch.
    "prefill-decode": "0.13.0",
    # VLLM_ENGINE_READY_TIMEOUT_S. Before it, the limit is ten minutes.
    "ready-timeout": "0.14.0",
}

# Before "negated-switches", these have no --no- form, and take false as a value.
FALSE_AS_VALUE = (
    "enable-chunked-prefill",
    "multi-step-stream-outputs",
    "disable-logprobs-during-spec-decoding",
    "disable-chunked-mm-input",
)

# What --max-lora-rank takes.
LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
DEFAULT_LORA_RANK = 16

# This variable chooses a server that takes no --middleware.
RUST_SERVER = "VLLM_USE_RUST_FRONTEND"

# Metrics, without their prefix. A version has only some of those in a row.
GENERATED_TOKENS, PROMPT_TOKENS = "generation_tokens_total", "prompt_tokens_total"
RUNNING, WAITING = "num_requests_running", "num_requests_waiting"
SIGNS_OF_WORK = (
    GENERATED_TOKENS,
    PROMPT_TOKENS,
    "iteration_tokens_total_count",
    "kv_cache_usage_perc",
    "gpu_cache_usage_perc",
)

# Patterns of log lines, in the order of a start. Each loader names its bar, which counts shards or bytes.
LOADING_BAR = r"[Ll]oading (?:\w+ )?(?:checkpoint shard|shard|using )[^:]{0,60}: {0,3}(\d{1,3})%"
LOADED = r"Loading (?:model )?weights took|Model loading took"
CACHE_SIZED = r"KV cache size: |# \w+ blocks: |init engine .* took"
GRAPHS_BAR = r"Capturing (?:[\w-]+ ){0,2}(?:CUDA|ACL|NPU) graph.*?(\d+)%"
LISTENING = r"Application startup complete"

# A line with one of these quotes a client's request, or the answer to it.
REQUEST_TEXT = (
    r"Received request .{0,300}?: prompt: |Request .{0,300}? (?:details: prompt|JSON body): "
    r"|Generated response .{0,300}?: output|response_body=\{"
)
# The last field of such a line.
REQUEST_TEXT_END = r", (?:lora_request|prompt_adapter_request|prompt_embeds shape|finish_reason): "
# Token ids spell a prompt too. The dump after an engine's crash has them.
TOKEN_IDS = r"(token_ids['\"]?[=:] ?)(?:\{[^}]*\}?|[\[(][\d\[\], ]*\)?)"


def has(version: str, feature: str) -> bool:
    """A release's candidates and development builds count as that release."""
    return not older(version.partition("+")[0], f"{FIRST_WITH[feature]}.dev0")


def lacks(version: str | None, feature: str) -> bool:
    """Whether it is sure to. A development build is numbered from its checkout's tags, which may be stale."""
    return version is not None and is_release(version) and not has(version, feature)


def embedding_flag(version: str | None) -> dict[str, str]:
    """Makes an embedder of a model that could also generate."""
    return {"task": "embed"} if lacks(version, "runner") else {"runner": "pooling"}


def lora_rank_for(rank: int) -> int | None:
    return next((allowed for allowed in LORA_RANKS if allowed >= rank), None)


def is_release(version: str) -> bool:
    return "dev" not in version.partition("+")[0] and not older(version, "0.1")
