"""Try the model, the image and the devices together, before anything stops."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from ..agent import accelerators
from ..agent.accelerators.base import Accelerator
from ..agent.preflight import model, postponed, throwaway
from ..agent.service import control
from ..contract.cards import Cards
from ..contract.findings import Finding
from ..contract.preflight import FIRST, Host, ImageReport, ModelFolder, Postponed, Request, TrialStart
from ..fit import context, division, memory, quantization, shape, task
from ..remote import HostError, Session, connect
from . import pitfalls
from .findings import enforce, with_waivers
from .image_findings import ask, of_image, once_each
from .output import progress

_UNTOUCHED = "The running service was not touched."
_AFTER_DRIVER = "The service was stopped for the driver change, and stays down until `pulumi up` succeeds."


class _Seen(NamedTuple):
    host: Host
    model: ModelFolder
    start: TrialStart
    cards: Cards


def run(request: Request, occasion: str = "") -> None:
    """`occasion` is FIRST in the first `up` of a stack whose start can stop nothing else."""
    with ThreadPoolExecutor(1) as pool, connect(request.hosts, progress) as fleet:
        can_wait = occasion == FIRST and all(fleet.call(postponed.has_no_service).values())
        # vLLM's import is the longest part, so it starts at once, in a session of its own.
        report = None if can_wait else pool.submit(_ask_image, request.hosts)
        hosts = list(fleet.each(lambda session: _look(session, request)).values())
        holds = fleet.call(control.hold_of).values()
        adapters = fleet.head.target.adapters
        ranks = fleet.head.call(model.adapter_ranks, adapters) if adapters else {}
        late = pitfalls.check(request, fleet, hosts[0].start.image_env, hosts[0].model.config or {})
        accelerator = accelerators.get(request.platform)
        of_hosts = [found for seen in hosts for found in _on(seen.host, _of_host(accelerator, seen))]
        others = [*_of_task(request, hosts[0], ranks), *_of_model(accelerator, hosts), *late]
        # A refusal names every fault at once.
        is_refused = any(one.level == "error" for one in with_waivers(of_hosts + others, request.waive))
        can_wait = can_wait and not is_refused
        fleet.head.call(postponed.keep, Postponed(request, hosts[0].model) if can_wait else None)
    if not can_wait and hosts[0].start.files is not None:
        answer = report.result() if report else _ask_image(request.hosts)
        of_hosts += of_image(request, answer, hosts[0].model)
    enforce(once_each(of_hosts + others), request.waive, _AFTER_DRIVER if "driver" in holds else _UNTOUCHED)


def _look(session: Session[Host], request: Request) -> _Seen:
    folder = session.call(model.read, session.target.weights, request.model.patches)
    start = session.call(throwaway.try_start, session.target.container, request.model.path)
    try:
        cards = session.call(accelerators.read_cards, request.platform)
    except HostError:  # The host's checks report a tool that fails. Here it only leaves the memory unjudged.
        cards = Cards(None, [])
    return _Seen(session.target, folder, start, cards)


def _ask_image(hosts: list[Host]) -> ImageReport:
    with connect(hosts[:1], progress) as fleet:
        return ask(fleet.head, hosts)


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
