"""Each split model's smg, and the pairs of groups that the probe tries."""

import shlex
from collections.abc import Sequence
from itertools import product

from ..contract.router import MOUNT, STOP_SECONDS
from ..contract.split import DECODE, PORTS_OF_SPLIT, PREFILL, KvProbeRequest, Pair, Split
from ..contract.target import Target
from . import kv_transfer
from .stack import StackPlan
from .types import Place, Plan

# Any user of the host could add a worker of their own, so smg gets an admin key that nobody ever sees.
_LAUNCH = (
    "import secrets, sys; from smg.cli import main; "
    "main(['launch', *sys.argv[1:], '--control-plane-api-keys', 'none:none:admin:' + secrets.token_hex()])"
)
_OPTIONS = (
    "--host 127.0.0.1 --prometheus-host 127.0.0.1 --log-level warn --cors-allowed-origins '*' "
    "--backend vllm --enable-igw --pd-disaggregation --disable-tokenizer-autoload --history-backend none "
    f"--worker-startup-check-interval 1 --shutdown-grace-period-secs {STOP_SECONDS} "
    # HAProxy balances, checks, retries and times out.
    "--policy round_robin --disable-health-check --disable-retries --disable-circuit-breaker "
    "--disable-load-monitoring --disable-worker-overload-protection --worker-wedge-secs 0 "
    "--max-concurrent-requests 0 --sse-keepalive-secs 0 --request-timeout-secs 86400"
)


def splits(stack: StackPlan) -> list[Split]:
    """Also of paused groups, so that a pause moves no port."""
    models = dict.fromkeys(plan.spec.model.served_name for plan in stack.groups if plan.role)
    first = stack.spec.router.smg_port if stack.spec.router else 0
    return [Split(model, first + index * PORTS_OF_SPLIT) for index, model in enumerate(models)]


def script(split: Split) -> str:
    return (
        f"exec python3 -c {shlex.quote(_LAUNCH)} --port {split.port} --prometheus-port {split.metrics_port} "
        f"--discovery-provider file --discovery-file {MOUNT}/{split.workers_file} {_OPTIONS}"
    )


def pairs(stack: StackPlan) -> list[Pair]:
    prefills, decodes = ([plan for plan in stack.active if plan.role == role] for role in (PREFILL, DECODE))
    return [
        Pair(prefill.group, decode.group, _ports_of(prefill))
        for prefill, decode in product(prefills, decodes)
        if prefill.spec.model.served_name == decode.spec.model.served_name
    ]


def probe_request(stack: StackPlan, places: Sequence[Place]) -> KvProbeRequest:
    return KvProbeRequest([Target(*place.target) for place in places], pairs(stack))


def _ports_of(prefill: Plan) -> str:
    found = []
    for index, node in enumerate(prefill.nodes):
        if ports := sorted(kv_transfer.ports(prefill.spec, index).values()):
            found.append(f"{node.cluster_address}:{ports[0]}" + (f"-{ports[-1]}" if ports[1:] else ""))
    return ", ".join(found)
