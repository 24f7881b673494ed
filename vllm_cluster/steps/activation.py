"""Asks the head's supervisor to run a revision, and watches until it serves or fails."""

import contextlib
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from ..agent.engine.logs import of_run
from ..agent.service import containers, control, endpoint, running, switch
from ..contract.launch import Launch
from ..contract.service import ServiceHost
from ..contract.status import GroupStatus, Outcome, Status
from ..contract.target import Target
from ..diagnosis import Diagnosis, diagnose
from ..remote import Fleet, HostError, Session
from ..remote.ssh import effective_config
from . import host_facts

PROMPTS_ARE_LOGGED = (
    "The running vLLM writes every prompt to the head's log, since an earlier vllm-cluster started it. "
    "That ends at its next start after a `pulumi up` with this version: `vllm-cluster restart`."
)

_OPEN = "It has no API key, so it is open to anyone who can reach it. The new apiKey is not in force."
_SEE_STATUS = "see `vllm-cluster status`."

_SUPERVISOR_SECONDS = 60
# A supervisor that changes its role first drains, for up to ten minutes.
_TAKE_UP_SECONDS = 660
# A large model takes minutes to come back, and the error should not wait for that.
_ROLLBACK_WATCH_SECONDS = 8
_STAMP = re.compile(r"^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6})Z", re.MULTILINE)


class NotServed(HostError):
    """The head's verdict, as opposed to a failure to hear it."""

    def __init__(self, message: str, rolled_back: bool) -> None:
        super().__init__(message)
        self.rolled_back = rolled_back


class _Unsupervised(HostError):
    pass


def await_supervisors(fleet: Fleet[ServiceHost]) -> None:
    fleet.each(lambda host: _next_status(host, None))


def activate(
    fleet: Fleet[ServiceHost],
    revision: str | None,
    say: Callable[[str], None],
    restart: bool = False,
    fresh: bool = False,
) -> None:
    head = fleet.head
    # The request comes first, so that lifting a hold does not start the old revision.
    request = head.call(control.activate, revision, restart, fresh)
    fleet.call(control.resume)
    outcome = _await_outcome(head, request, say)
    if not outcome.served:
        raise NotServed(_failure(fleet, revision, outcome), rolled_back=bool(outcome.back_to))
    if outcome.already:
        head.call(endpoint.verify)


def what_still_serves(fleet: Fleet[ServiceHost], wants_key: bool) -> list[str]:
    """For the message of a failure that came before the switch."""
    found, _ = fleet.attempt(lambda host: host.call(running.read))
    for name, one in found.items():
        if one.launch and one.status and one.status.serving:
            return [
                f"The old service still answers at {_url(fleet[name], one.launch)}.",
                *_openness(one.launch, wants_key),
            ]
    return []


def logs_of_run(fleet: Fleet[ServiceHost], run: str | None = None) -> dict[str, str]:
    """From every host that answers, with times on one clock."""
    logs, _ = fleet.attempt(lambda host: on_our_clock(host, host.call(of_run, run)))
    return logs


def diagnose_run(fleet: Fleet[ServiceHost], run: str | None, unreachable: Iterable[str] = ()) -> Diagnosis:
    """A run that failed, or else the latest. The hosts are asked for facts only if the logs show trouble."""
    logs, ended = logs_of_run(fleet, run), run is not None
    from_logs = diagnose(logs, ended)
    if not from_logs.excerpt:
        return from_logs
    facts = host_facts.gather(fleet, logs, from_logs.wanted_facts, unreachable)
    for host in fleet:
        own = facts[host.name]
        facts[host.name] = replace(own, kernel_log=on_our_clock(host, own.kernel_log))
    return diagnose(logs, ended, facts)


def on_our_clock(host: Session[Target], log: str) -> str:
    if abs(host.clock_ahead) < 2:
        return log
    ahead = timedelta(seconds=host.clock_ahead)
    return _STAMP.sub(lambda found: f"{datetime.fromisoformat(found[1]) - ahead:%Y-%m-%dT%H:%M:%S.%f}Z", log)


def _next_status(host: Session[ServiceHost], known: Status | None) -> Status:
    status = host.call(control.next_status, known=known, seconds=2)
    status = status or host.call(control.next_status, known=None, seconds=_SUPERVISOR_SECONDS)
    if status is None:
        said = host.call(containers.last_words, host.target.container)
        raise _Unsupervised(
            f"{host.name}: the container's supervisor is not running. Run `pulumi up`.\n{said}"
        )
    return status


def _await_outcome(head: Session[ServiceHost], request: str, say: Callable[[str], None]) -> Outcome:
    status, said, taken = None, "", False
    deadline = time.monotonic() + _TAKE_UP_SECONDS
    while True:
        try:
            status = _next_status(head, status)
        except _Unsupervised:
            reason = f"the supervisor in the new container of {head.name} has ended"
            if back_to := head.call(switch.undo, reason):
                return Outcome(request, served=False, reason=reason, back_to=back_to)
            raise
        group = status.group
        # A supervisor that has only just taken over may still report the hold that was lifted.
        if status.node.held and head.call(control.hold_of):
            raise HostError(f"{head.name}: the stack was stopped meanwhile. Run `vllm-cluster start`.")
        if not group or group.request != request:
            if outcome := head.call(switch.outcome, request):
                return outcome
            if taken and group:
                raise HostError(
                    f"{head.name}: another operator restarted the stack. See `vllm-cluster status`."
                )
            if not taken and time.monotonic() > deadline:
                raise HostError(
                    f"{head.name}: its supervisor takes no request. Check that its disk is not full."
                )
            continue
        taken = True
        if group.outcome:
            return group.outcome
        line = ": ".join(filter(None, [group.phase, group.detail]))
        if line != said:
            say(line)
            said = line


def _failure(fleet: Fleet[ServiceHost], revision: str | None, outcome: Outcome) -> str:
    lines = [f"The service did not come up: {outcome.reason}."]
    if outcome.back_to:
        # A worker that has missed the head's order would wait minutes for it.
        fleet.attempt(lambda host: host.call(switch.undo, outcome.reason))
    if outcome.run:
        # Stacks are written while the engines stop.
        fleet.attempt(lambda host: _watch(host, lambda status: status.node.run != outcome.run))
        lines.append(diagnose_run(fleet, outcome.run).render())
    aftermath = _way_back(fleet, revision, outcome.back_to) if outcome.back_to else _no_way_back(fleet.head)
    return "\n".join(filter(None, [*lines, aftermath, "The whole log: `vllm-cluster logs`."]))


def _way_back(fleet: Fleet[ServiceHost], failed: str | None, revision: str) -> str:
    """What runs now, which the stack file no longer describes."""
    launches, _ = fleet.attempt(lambda host: host.call(switch.launch, revision))
    wanted, _ = Fleet([fleet.head]).attempt(lambda host: host.call(switch.launch, failed))
    wants_key = any(launch and launch.api_key for launch in wanted.values())
    begins, hosts = f"Rolled back: the last good revision, {revision},", ""
    for name, launch in launches.items():
        if launch and launch.role == "head":
            url = _url(fleet[name], launch)
            serves = _watch(fleet[name], lambda status: status.serving == revision)
            state = f"is serving again at {url}." if serves else f"is starting again at {url}; {_SEE_STATUS}"
            return "\n".join([f"{begins} {state}", *_openness(launch, wants_key)])
        if launch:
            hosts = f" ({', '.join(member.name for member in launch.members)})"
    return f"{begins} is starting again on the earlier hosts{hosts}, at their URL; {_SEE_STATUS}" + (
        "\nIf it had no API key before this change, it is open to anyone again." if wants_key else ""
    )


def _url(head: Session[ServiceHost], launch: Launch) -> str:
    return f"{launch.origin(effective_config(head.ssh)['hostname'])}/v1"


def _openness(launch: Launch, wants_key: bool) -> list[str]:
    return [_OPEN] if wants_key and not launch.api_key else []


def _no_way_back(head: Session[ServiceHost]) -> str:
    group = _next_status(head, None).group or GroupStatus()
    if group.last_good == group.active:
        return "The supervisors go on trying, within serve.restartBudget."
    if group.last_good:
        return "The earlier containers are gone. To go back, restore the old config and `pulumi up`."
    return "Mend that, then run `pulumi up` again."


def _watch(host: Session[ServiceHost], condition: Callable[[Status], bool]) -> bool:
    deadline, status = time.monotonic() + _ROLLBACK_WATCH_SECONDS, None
    # The failure itself matters more than a failure to watch what follows it.
    with contextlib.suppress(HostError):
        while time.monotonic() < deadline:
            status = host.call(control.next_status, known=status, seconds=1)
            if status and condition(status):
                return True
    return False
