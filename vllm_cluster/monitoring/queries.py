"""What the rules and the dashboard both ask Prometheus."""

from collections.abc import Callable

GROUP_UP, STOPPED, CHANGING = (f"vllm_cluster:{name}" for name in ("group_up", "stopped", "changing"))
"""The series that the rules record."""

# Each of vLLM's metrics that was renamed, with its former name.
_FORMERLY = {
    "kv_cache_usage_perc": "gpu_cache_usage_perc",
    "prefix_cache_hits_total": "gpu_prefix_cache_hits_total",
    "prefix_cache_queries_total": "gpu_prefix_cache_queries_total",
    "inter_token_latency_seconds_bucket": "time_per_output_token_seconds_bucket",
}


def of_any_version(name: str, query: Callable[[str], str]) -> str:
    """`query` is given a whole name. Some versions have both names, and `or` then counts only the new."""
    names = [name, *([_FORMERLY[name]] if name in _FORMERLY else [])]
    return f"({' or '.join(query(f'vllm:{one}') for one in names)})"
