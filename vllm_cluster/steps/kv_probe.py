"""Succeeds only once KV has moved from each prefill group to each decode group, through every router."""

from ..agent.router import kv_probe
from ..contract.split import KvProbeRequest, Pair
from ..contract.target import Target
from ..remote import HostError, Session, connect
from .output import progress, warn
from .rolling import not_up_at


def run(request: KvProbeRequest) -> None:
    with connect(request.hosts, progress) as fleet:
        down = not_up_at(fleet)
        for pair in request.pairs:
            for group in sorted(down & {pair.prefill, pair.decode}):
                warn(f"KV was not sent from {pair.prefill} to {pair.decode}, as {group} does not serve now.")
        pairs = [pair for pair in request.pairs if not down & {pair.prefill, pair.decode}]
        routers = list(fleet)
        # One at a time, since two probes would raise each other's counters.
        for index in range(max(len(pairs), len(routers)) if pairs else 0):
            _prove(routers[index % len(routers)], pairs[index % len(pairs)])


def _prove(router: Session[Target], pair: Pair) -> None:
    def attempt() -> str | None:
        return router.call(kv_probe.probe, pair.prefill, pair.decode)

    # Twice, since a client's request may have failed meanwhile, to a group that was restarting.
    if fault := attempt() and attempt():
        raise HostError(
            f"KV does not move from {pair.prefill} to {pair.decode}: {fault}. The groups serve as planned, "
            f"but {pair.decode} has to compute such prompts itself. See that its hosts reach {pair.ports}, "
            f"and read `vllm-cluster logs --group {pair.decode}`. Then run `pulumi up` again."
        )
    progress(f"KV moves from {pair.prefill} to {pair.decode}")
