"""Prometheus's text format."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from ...contract.metrics import ALL, Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Sample(NamedTuple):
    metric: Metric
    value: float | None
    labels: tuple[object, ...] = ()


def render(samples: Iterable[Sample]) -> str:
    lines: dict[str, list[str]] = {metric.name: [] for metric in ALL}
    for metric, value, labels in samples:
        pairs = (f'{key}="{str(text).translate(_ESCAPES)}"' for key, text in zip(metric.labels, labels))
        if value is not None:
            braces = f"{{{','.join(pairs)}}}" if labels else ""
            lines[metric.name].append(f"{metric.name}{braces} {float(value):.16g}\n")
    return "".join(
        f"# HELP {one.name} {one.help}\n# TYPE {one.name} {one.type}\n{''.join(lines[one.name])}"
        for one in ALL
        if lines[one.name]
    )
