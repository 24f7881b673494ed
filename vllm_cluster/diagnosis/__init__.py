"""Names the first real error in a cluster's logs, with its cause and fix."""

from collections.abc import Mapping, Sequence
from io import StringIO
from typing import TextIO

from ..contract.diagnosis import HostFacts
from .candidates import weigh
from .events import Event, Rank, find_events
from .lines import Line
from .report import Diagnosis, Finding, labelled

__all__ = ["Diagnosis", "Finding", "diagnose", "used_sockets"]

_EXCERPT_LINES = 12
_REASON_LINES = 5
_NEAR_LINES = 200  # the ranks of a host write their reports of one failure into each other's
_AFTERMATH_S = 900  # peers notice a dead rank within their timeouts, the longest of which is ten minutes
_STANDSTILL_S = 60
_START_STALLED = "start-stalled"
_FOLLOWS = "Mend the failure above first: this one usually follows from it."


def diagnose(
    logs: Mapping[str, str | TextIO], ended: bool = True, facts: Mapping[str, HostFacts] | None = None
) -> Diagnosis:
    """Diagnose the logs of one group, given by host name ("" for a lone file).

    Logs that have not `ended` may still grow, so where they stop says nothing.
    `facts` has an entry for each host of a live cluster, which is empty if the host did not answer.
    """
    facts = facts or {}
    streams = {host: StringIO(log) if isinstance(log, str) else log for host, log in logs.items()}
    events = [event for host, log in streams.items() for event in find_events(host, log)]
    events += [event for host, own in facts.items() for event in find_events(host, StringIO(own.kernel_log))]
    events = [event for event in events if ended or not event.presumed]
    events.sort(key=lambda event: (event.line.time, event.line.number))
    events = [event for event in events if not _explained_otherwise(event, events)]
    events.sort(key=lambda event: (event.rank, bool(event.signature and event.signature.general)))
    named = _named(events)
    findings = tuple(_finding(event, events, facts) for event in named)
    return Diagnosis(findings, _excerpt(events, named))


def used_sockets(text: str) -> bool:
    """Whether NCCL fell back to TCP. It says so only with NCCL_DEBUG=INFO."""
    return "NCCL INFO Using network Socket" in text


def _explained_otherwise(event: Event, events: Sequence[Event]) -> bool:
    """A log also ends mid-load when an error on any node stops the group."""
    return event.presumed and any(_cut_short(event, other) for other in events if not other.presumed)


def _cut_short(load: Event, error: Event) -> bool:
    """A peer's timeout may follow from a stall, but only if the load had stood still by then."""
    if error.rank is Rank.CONSEQUENCE and error.signature and error.signature.id != _START_STALLED:
        timed = bool(load.line.stamp and error.line.stamp)
        return timed and -_AFTERMATH_S < error.line.time - load.line.time < _STANDSTILL_S
    return error.rank in (Rank.CAUSE, Rank.UNKNOWN_ERROR, Rank.WRAPPER) and not _long_before(error, load)


def _long_before(first: Event, second: Event) -> bool:
    timed = bool(first.line.stamp and second.line.stamp)
    return timed and second.line.time - first.line.time > _AFTERMATH_S


def _follows(event: Event, error: Event) -> bool:
    if event.line.host == error.line.host:
        later = event.line.number > error.line.number
    else:
        later = event.line.time >= error.line.time or not error.line.stamp
    return later and not _long_before(error, event)


def _is_near(event: Event, other: Event) -> bool:
    return event.line.host == other.line.host and abs(event.line.number - other.line.number) <= _NEAR_LINES


def _vagueness(event: Event) -> int:
    known = event.signature
    return 3 if not known or known.wrapper else 2 if known.general else int(event.wraps)


def _explains(event: Event) -> bool:
    """Surely enough to take other findings for its aftermath."""
    general = event.signature and event.signature.general
    return event.rank is Rank.CAUSE and not general and not event.presumed


def _gives_way(event: Event, known: Sequence[Event]) -> bool:
    """One failure is often told several times, from its exact reason out to its wrapper."""
    wraps = event.rank is Rank.WRAPPER
    return any(
        _vagueness(other) < _vagueness(event)
        and (wraps or other.rank <= event.rank)
        and (_is_near(event, other) or (wraps and _explains(other)))
        for other in known
    )


def _named(events: Sequence[Event]) -> list[Event]:
    """The events that become findings: one for each signature."""
    unknown = [event for event in events if event.rank is Rank.UNKNOWN_ERROR]
    # To name only what followed from an unknown error would point away from it.
    known = [
        event
        for event in events
        if event.signature
        and (event.rank is Rank.CAUSE or not any(_follows(event, error) for error in unknown))
    ]
    first: dict[str, Event] = {}
    for event in known:
        if event.signature and not _gives_way(event, known):
            first.setdefault(event.signature.id, event)
    return list(first.values())


def _innermost(event: Event, events: Sequence[Event]) -> Line:
    """For a vendor's code, the library's first words after it, or else before it."""
    reasons = [other.line for other in events if other.rank is Rank.REASON and _is_near(event, other)]
    if not event.wraps or not reasons:
        return event.line
    return next((line for line in reasons if line.number >= event.line.number), reasons[0])


def _finding(event: Event, events: Sequence[Event], facts: Mapping[str, HostFacts]) -> Finding:
    known, line = event.signature, _innermost(event, events)
    assert known
    quoted = f"The innermost message is: {line.message}" if line.number != event.line.number else ""
    summary = " ".join(filter(None, [event.meaning, known.cause]))
    if known.consequence and any(_explains(other) and not _long_before(other, event) for other in events):
        return Finding(known.id, summary, _FOLLOWS, line.message, line.host)
    candidates = weigh(known, event.context, line.host, facts)
    return Finding(
        known.id, summary, known.fix_for(event.context), line.message, line.host, candidates, quoted
    )


def _excerpt(events: Sequence[Event], named: Sequence[Event]) -> str:
    """The lines that explain most, in the order in which they were written."""
    reasons = [event for event in events if event.rank is Rank.REASON][:_REASON_LINES]
    rest = [event for event in events if event.rank is not Rank.REASON]
    if any(event.rank in (Rank.CAUSE, Rank.UNKNOWN_ERROR) for event in rest):
        rest = [event for event in rest if event.rank is not Rank.TROUBLE]
    lines = [_innermost(event, events) for event in named] + [
        event.line for event in (*named, *reasons, *rest)
    ]
    distinct = {line.message: line for line in reversed(lines)}
    chosen = [distinct[message] for message in dict.fromkeys(line.message for line in lines)][:_EXCERPT_LINES]
    chosen.sort(key=lambda line: (line.time, line.number))
    return "\n".join(labelled(line.host, line.message) for line in chosen)
