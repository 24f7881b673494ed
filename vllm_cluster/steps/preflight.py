"""Try the model, the image and the devices together, before anything stops."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from ..agent import accelerators
from ..agent.accelerators.base import Accelerator
from ..agent.preflight import image, model, throwaway, unchecked
from ..agent.service import control
from ..contract.cards import Cards
from ..contract.findings import Finding
from ..contract.launch import Flags
from ..contract.preflight import Host, ImageReport, ModelFolder, Request, TrialStart
from ..fit import context, division, engine, memory, quantization, shape, task
from ..remote import HostError, Session, connect
from . import pitfalls
from .findings import enforce
from .output import progress

_UNTOUCHED = "The running service was not touched."
_AFTER_DRIVER = "The service was stopped for the driver change, and stays down until `pulumi up` succeeds."


class _Seen(NamedTuple):
    host: Host
    model: ModelFolder
    start: TrialStart
    cards: Cards


def run(request: Request) -> None:
    # vLLM's import is the longest part, so it starts at once, in a session of its own.
    with ThreadPoolExecutor(1) as pool:
        report = pool.submit(_ask_image, request.hosts)
        with connect(request.hosts, progress) as fleet:
            hosts = list(fleet.each(lambda session: _look(session, request)).values())
            holds = fleet.call(control.hold_of).values()
            adapters = fleet.head.target.adapters
            ranks = fleet.head.call(model.adapter_ranks, adapters) if adapters else {}
            late = pitfalls.check(request, fleet, hosts[0].start.image_env, hosts[0].model.config or {})
    accelerator = accelerators.get(request.platform)
    findings = [found for seen in hosts for found in _on(seen.host, _of_host(accelerator, seen))]
    if hosts[0].start.files is not None:
        findings += _of_image(request, report.result(), hosts[0])
    findings += _of_task(request, hosts[0], ranks)
    findings += [*_of_model(accelerator, hosts), *late]
    enforce(once_each(findings), request.waive, _AFTER_DRIVER if "driver" in holds else _UNTOUCHED)


def _look(session: Session[Host], request: Request) -> _Seen:
    folder = session.call(model.read, session.target.weights, request.model.patches)
    start = session.call(throwaway.try_start, session.target.container, request.model.path)
    try:
        cards = session.call(accelerators.read_cards, request.platform)
    except HostError:  # The host's checks report a tool that fails. Here it only leaves the memory unjudged.
        cards = Cards(None, [])
    return _Seen(session.target, folder, start, cards)


def _ask_image(hosts: list[Host]) -> ImageReport:
    """All hosts have the same image, so one answers for all."""
    with connect(hosts[:1], progress) as fleet:
        return fleet.head.call(image.examine, hosts[0].container, hosts[0].env, flags_by_host(hosts))


def flags_by_host(hosts: list[Host]) -> dict[str, Flags]:
    return {host.name: host.flags for host in hosts if host.flags is not None}


def flag_findings(report: ImageReport) -> Iterator[Finding]:
    if report.facts:
        for name, faults in report.refused.items():
            yield from (Finding("flag", f"vLLM {report.facts.vllm}: {fault}", host=name) for fault in faults)


def _of_host(accelerator: Accelerator, seen: _Seen) -> Iterator[Finding]:
    host, folder, start, cards = seen
    yield from folder.findings + start.findings
    if cards.driver:
        yield from accelerator.check_image(host.container.image, start.image_env, cards.driver)
    if start.files is not None and (hidden := sorted(set(folder.files) - set(start.files))):
        needed = any(file.endswith((".safetensors", ".bin", ".json", ".model")) for file in hidden)
        fault = f"the container cannot open {len(hidden)} of the files in {host.weights}, such as {hidden[0]}"
        advice = "If they are links, add the folder that they point into to container.mounts."
        yield Finding("model-mount", f"{fault}. {advice}", "error" if needed else "warning")


def _of_image(request: Request, report: ImageReport, head: _Seen) -> Iterator[Finding]:
    facts, flags = report.facts, head.host.flags or {}
    if report.trouble:
        yield Finding("image-probe", unchecked.warning(report.trouble), "warning", head.host.name)
    yield from flag_findings(report)
    if facts:
        yield from _on(
            head.host,
            engine.ray_findings(facts, len(request.hosts)) if request.ray else [],
            engine.feature_findings(facts, flags),
            engine.tool_parser_findings(facts, flags),
            engine.architecture_findings(facts, head.model.config or {}, flags),
            engine.tokenizer_findings(facts, head.model.tokenizer_class, flags),
        )


def _of_task(request: Request, head: _Seen, ranks: dict[str, int | None]) -> list[Finding]:
    flags = head.host.flags or {}
    of_task = task.task_findings(request.model.task, head.model, flags)
    return _on(head.host, of_task, task.adapter_findings(ranks, flags))


def _of_model(accelerator: Accelerator, hosts: list[_Seen]) -> Iterator[Finding]:
    head, folder = hosts[0].host, hosts[0].model
    config, flags = folder.config or {}, head.flags or {}
    try:
        yield from _on(head, context.context_findings(config, flags, head.env))
        yield from _on(head, division.division_findings(config, flags))
        yield from _on(head, quantization.quantization_findings(config, flags, folder.files))
        for seen in hosts:
            card = _smallest_card(accelerator, seen)
            if seen.host.cards and card is None:
                fault = "its cards do not say how much memory they have, so the model's fit is not checked."
                yield Finding("memory", fault, "warning", seen.host.name)
            yield from _on(seen.host, memory.memory_findings(config, flags, card, folder.weight_bytes))
    except shape.ShapeError as error:
        fault = str(error) if folder.config is not None else f"{head.weights} has no usable config.json"
        yield Finding("model-shape", f"{fault}, so the model's fit is not checked.", "warning", head.name)


def _smallest_card(accelerator: Accelerator, seen: _Seen) -> int | None:
    totals = [card.total_mib for card in seen.cards.devices if card.id in seen.host.cards]
    return accelerator.usable_mib(min(filter(None, totals), default=0)) * 2**20 or None


def _on(host: Host, *groups: Iterable[Finding]) -> list[Finding]:
    return [replace(found, host=host.name) for group in groups for found in group]


def once_each(findings: list[Finding]) -> list[Finding]:
    """A fault of the stack itself is the same on every host, and is told for the first."""
    first = {(found.check, found.message): found for found in reversed(findings)}
    shared = ("flag", "memory", "patch")
    return [
        found for found in findings if found.check not in shared or first[found.check, found.message] is found
    ]
