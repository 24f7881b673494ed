"""Weighs the possible causes of a symptom against the log and the hosts' facts."""

from collections.abc import Mapping
from dataclasses import replace

from ..contract.diagnosis import Fact, HostFacts
from .report import Candidate, labelled
from .signatures import GAP, Cause, Signature, causes

# These can fail a rank on any host. Other facts explain only what their own host logged.
_BETWEEN_HOSTS = {
    "hccn-conf-stale",
    "hccn-conf-unseen",
    "host-lost",
    "link-down",
    "mtu",
    "npu-tls",
    "npu-without-address",
    "rdma-mtu",
    "tcp-blocked",
}


def weigh(
    signature: Signature, context: str, host: str, facts: Mapping[str, HostFacts]
) -> tuple[Candidate, ...]:
    def judge(cause: Cause) -> Candidate:
        if any(all(part in context for part in phrase.split(GAP)) for phrase in cause.in_log):
            return Candidate(cause, True, "")
        answers = _compared({name: own.facts.get(cause.fact) for name, own in facts.items()})
        anywhere = signature.consequence or cause.fact in _BETWEEN_HOSTS
        holding = {name: fact for name, fact in answers.items() if fact and fact.holds}
        if holding:
            proven = cause.proves and (anywhere or host in holding)
            return Candidate(cause, True if proven else None, _seen(holding))
        # Under Ray the head's log has the workers' errors, so it takes every host to rule a cause out.
        refuted = bool(answers) and all(fact and fact.holds is False for fact in answers.values())
        return Candidate(cause, False if refuted else None, _seen(answers))

    return tuple(judge(causes()[id]) for id in signature.candidates)


def _compared(answers: dict[str, Fact | None]) -> dict[str, Fact | None]:
    values = {fact.value for fact in answers.values() if fact and fact.value is not None}
    if len(values) < 2:
        return answers
    return {name: fact and replace(fact, holds=True) for name, fact in answers.items()}


def _seen(answers: Mapping[str, Fact | None]) -> str:
    hosts: dict[str, list[str]] = {}
    for name, fact in answers.items():
        if fact and fact.seen:
            hosts.setdefault(fact.seen, []).append(name)
    return " ".join(labelled(", ".join(names), seen) for seen, names in hosts.items())
