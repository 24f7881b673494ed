"""What a stack tells its user about the service."""

import json
import shlex

from ..contract.monitoring import GRAFANA, PROMETHEUS
from .stack import StackPlan
from .types import Plan

_EXAMPLES: dict[str, tuple[str, dict[str, object]]] = {
    "generate": ("chat/completions", {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 64}),
    "embed": ("embeddings", {"input": "Hello"}),
    "rerank": ("rerank", {"query": "Hello", "documents": ["Good morning", "Tax law"]}),
}


def outputs_of(stack: StackPlan) -> dict[str, object]:
    first = stack.groups[0]
    scheme, _, target = first.origin.partition("://")
    heads = {plan.head.name for plan in stack.groups}
    names = dict.fromkeys(node.name for plan in stack.groups for node in plan.nodes)
    outputs: dict[str, object] = {
        "url": stack.url,
        "model": first.spec.model.served_name,
        "curl": _curl_example(first, stack.url),
        "nodes": {name: "head" if name in heads else "worker" for name in names},
        "prometheus": {"scheme": scheme, "target": target, "path": "/metrics"},
    }
    if stack.monitoring:
        outputs |= {
            "grafana": stack.monitoring_url(GRAFANA),
            "prometheusUrl": stack.monitoring_url(PROMETHEUS),
        }
    groups = {plan.group: {"url": plan.url, "model": plan.spec.model.served_name} for plan in stack.groups}
    return outputs if stack.is_plain else outputs | {"models": stack.models, "groups": groups}


def _curl_example(plan: Plan, url: str) -> str:
    path, fields = _EXAMPLES[plan.spec.model.task]
    body = {"model": plan.spec.model.served_name, **fields}
    curl = ["curl", f"{url}/{path}", "-H", "Content-Type: application/json"]
    key = ' -H "Authorization: Bearer $(pulumi stack output apiKey --show-secrets)"'
    data = shlex.join(["-d", json.dumps(body, ensure_ascii=False)])
    return f"{shlex.join(curl)}{key if plan.head.launch.api_key else ''} {data}"
