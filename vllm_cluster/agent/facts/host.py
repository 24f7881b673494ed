"""Reads the facts that diagnosis/causes.json names. A platform adds probes of its own."""

from __future__ import annotations

import contextlib
import time

from ...contract.container import DIGEST_LABEL
from ...contract.diagnosis import Fact, HostFacts
from ...contract.launch import AUTO
from ...contract.status import resolved_of
from .. import accelerators
from ..checks.network import mtu_of
from ..host import docker
from ..host.folder import Folder
from ..host.holders import Holders
from ..host.network import interfaces
from ..host.text import listed, text_of
from ..report import Refusal
from ..service import switch
from . import kernel
from .run import Probe, Run, lasting, messages, passing

VARIABLE = "env:"


def read(folder: Folder, revision: str, names: list[str], since: float, until: float) -> HostFacts:
    """`since` and `until` bound the failure, on this host's clock."""
    launch = switch.launch(folder, revision)
    if launch is None:
        return HostFacts()
    env = {name: value for name, value in launch.env.items() if value != AUTO}
    env.update(folder.load(resolved_of(revision)) or {})
    run = Run(folder.path.name, launch, env, _container(folder.path.name, launch.container.digest))
    probes = {**PROBES, **accelerators.get(launch.platform).probes()}
    facts = {name: _variable(run, name[len(VARIABLE) :]) for name in names if name.startswith(VARIABLE)}
    facts["host-lost"] = _rebooted(since, until)
    for name in names:
        # A tool that fails decides nothing.
        with contextlib.suppress(Refusal, OSError):
            facts[name] = probes[name](run) if name in probes else facts.get(name)
    return HostFacts({name: fact for name, fact in facts.items() if fact}, kernel.read(launch, since, until))


def _container(cluster: str, digest: str) -> docker.Inspected | None:
    try:
        found = docker.cluster_containers(cluster)
    except Refusal:
        return None
    return next((one for one in found if one.labels.get(DIGEST_LABEL) == digest), None)


def _variable(run: Run, name: str) -> Fact | None:
    """The image may set it too."""
    value = run.env.get(name, run.container.env.get(name) if run.container else None)
    if value is not None:
        return Fact(True, f"{name} is set.")
    return Fact(False, f"{name} is not set.") if run.container else None


def _rebooted(since: float, until: float) -> Fact | None:
    """Its peers notice within their timeouts, and a server takes minutes to come back."""
    uptime = text_of("/proc/uptime").partition(" ")[0]
    booted = time.time() - float(uptime) if uptime else 0
    if booted > until + 900 or not booted:
        return None
    return lasting(["it has been rebooted."] if booted > since else [], "it has stayed up.")


def _address_not_local(run: Run) -> Fact:
    named = {run.launch.address, *(run.env.get(name, "") for name in ("VLLM_HOST_IP", "HCCL_IF_IP"))}
    missing = sorted(address for address in named - {"", *interfaces()} if ":" not in address)
    return passing((f"no interface has {one}." for one in missing), "it has its cluster address now.")


def _mtu(run: Run) -> Fact | None:
    interface = interfaces().get(run.launch.address)
    mtu = mtu_of(interface) if interface else None
    return Fact(None, f"the cluster interface has MTU {mtu}.", str(mtu)) if mtu else None


def _card_held(run: Run) -> Fact:
    accelerator, holders = accelerators.get(run.launch.platform), Holders(run.cluster)
    held = {card.id: holders.of_card(accelerator, card) for card in run.cards()}
    faults = [f"{accelerator.noun} {card} is held by {who}." for card, who in held.items() if who]
    return passing(faults, "nothing else holds its cards now.")


def _card_faulty(run: Run) -> Fact:
    broken = [card for card in run.cards() if card.broken]
    said = " ".join(f"card {card.id} reports {card.health}." for card in broken)
    # A fault with which a card still works, such as a count of ECC errors, may be weeks old.
    disabled = any(map(accelerators.get(run.launch.platform).blocks_start, broken))
    return Fact(disabled or None, said or "no card reports a fault now.")


def _card_missing(run: Run) -> Fact:
    missing = sorted(set(run.launch.cards) - {card.id for card in run.cards()})
    return passing([f"card {listed(missing)} is missing."] if missing else [], "it lists its cards now.")


def _driver_old(run: Run) -> Fact | None:
    accelerator = accelerators.get(run.launch.platform)
    driver = accelerator.read().driver
    if not driver or not run.container:
        return None
    image, env = run.container.image, run.container.env
    found = [*accelerator.check_image(image, env, driver), *accelerator.check_image_name(image, driver)]
    if not found:
        return Fact(False, f"driver {driver} fits the image.")
    return Fact(True if found[0].level == "error" else None, messages(found)[0])


def _unified_memory(run: Run) -> Fact:
    return Fact(any(card.unified for card in run.cards()), "")


PROBES: dict[str, Probe] = {
    "by-hand": lambda run: Fact(False, ""),
    "address-not-local": _address_not_local,
    "mtu": _mtu,
    "card-held": _card_held,
    "card-faulty": _card_faulty,
    "card-missing": _card_missing,
    "driver-old": _driver_old,
    "unified-memory": _unified_memory,
}
