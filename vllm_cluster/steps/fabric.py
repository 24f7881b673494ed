"""Finishes the checks that had to wait for a driver, and makes the hosts agree on TLS or on RoCE ports.

What would touch a running engine waits for `cut_over`.
"""

from ..agent import accelerators
from ..agent.accelerators import cut_over as agreed
from ..agent.accelerators.ascend import tls_change
from ..agent.driver import record
from ..agent.service import control
from ..contract.checks import Host, Request
from ..contract.service import ServiceHost
from ..remote import Fleet, HostError, connect
from . import rdma_network
from .checks import examine
from .findings import enforce
from .output import progress


def run(request: Request) -> None:
    accelerator = accelerators.get(request.hosts[0].platform)
    if not accelerator.has_cards:
        return
    with connect(request.hosts, progress) as fleet:
        if any(fleet.call(record.is_unchecked).values()):
            findings = examine(request, fleet).findings
            enforce(findings, [], "The driver was changed, and the service has not been started since.")
            fleet.call(record.mark_checked)
        if "npu-tls" in accelerator.fabric_check_ids and request.hosts[0].spans_hosts:
            _agree_on_tls(Fleet(host for host in fleet if "npu-tls" not in host.target.waived), request.tls)
        if "rdma" in accelerator.fabric_check_ids:
            rdma_network.agree(fleet)


def cut_over(fleet: Fleet[ServiceHost]) -> None:
    """For the endpoint step, just before it activates the staged revision."""
    with_cards = Fleet(host for host in fleet if host.target.claim.cards)
    with_cards.each(
        lambda host: host.call(agreed.fabric, host.target.container, list(host.target.claim.cards))
    )


def _agree_on_tls(fleet: Fleet[Host], wanted: bool | None) -> None:
    if not fleet.sessions:
        return
    # A new head must not turn the cards of a service that may have to come back.
    leader = next((host for host in fleet if host.call(control.staged)), fleet.head)
    enabled = leader.call(tls_change.followed, leader.target.cards) if wanted is None else wanted
    _, failures = fleet.attempt(
        lambda host: host.call(tls_change.agree, host.target.cards, enabled, of_stack=wanted is not None)
    )
    if failures:
        raise HostError("\n".join(f"{failure} [npu-tls]" for failure in failures.values()))
