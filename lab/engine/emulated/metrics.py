"""The /metrics page, with the names and labels that the real version showed."""

from .recording import recording
from .scheduler import Replica


def metrics(replicas: list[Replica], model: str) -> str:
    escaped = model.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    lines = []
    for entry in recording()["metrics"]:
        name, kind = entry.split()
        lines.append(f"# TYPE {entry}")
        for rank, replica in enumerate(replicas):
            known = {"engine": rank, "model_name": escaped}
            labels = ",".join(f'{label}="{known[label]}"' for label in recording()["metricLabels"].split())
            series = f"{name}_count" if kind == "histogram" else name
            lines.append(f"{series}{{{labels}}} {_value(series, replica)}")
    return "\n".join(lines) + "\n"


def _value(series: str, replica: Replica) -> float:
    """What the emulated engine does not count stays at zero."""
    counts = replica.counts
    values = {
        "vllm:num_requests_running": counts["running"],
        "vllm:num_requests_waiting": counts["waiting"],
        "vllm:kv_cache_usage_perc": replica.cache_usage,
        "vllm:gpu_cache_usage_perc": replica.cache_usage,
        "vllm:prompt_tokens_total": counts["prompt"],
        "vllm:generation_tokens_total": counts["generation"],
        "vllm:external_prefix_cache_hits_total": counts.get("external", 0),
        "vllm:request_success_total": counts["success"],
    }
    return float(values.get(series, 0))
