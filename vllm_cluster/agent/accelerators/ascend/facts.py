"""What an Ascend host can tell of a failed run."""

from __future__ import annotations

import os

from ....contract.diagnosis import Fact
from ...facts.run import Probe, Run, lasting, messages, passing
from ...host.text import listed
from . import hccn, npu_smi, pitfalls


def _on_roce(probe: Probe) -> Probe:
    """One host, and the hosts of a super node, do without the cards' ports."""

    def guarded(run: Run) -> Fact | None:
        if not run.launch.uses_fabric:
            return Fact(False, "")
        return None if any(map(npu_smi.super_node, run.cards()[:1])) else probe(run)

    return guarded


def _addresses(run: Run) -> dict[int, str | None]:
    return {card: hccn.parse_ip(hccn.get(card, "ip")) for card in run.launch.cards}


def _link_down(run: Run) -> Fact:
    down = [card for card in run.launch.cards if hccn.parse_link(hccn.get(card, "link")) != "UP"]
    return passing([f"the link of NPU {listed(down)} is down."] if down else [], "its links are up now.")


def _without_address(run: Run) -> Fact:
    bare = [card for card, address in _addresses(run).items() if not address]
    return lasting([f"NPU {listed(bare)} has none."] if bare else [], "every NPU has an address.")


def _config_stale(run: Run) -> Fact:
    config = hccn.read_config()
    faults = [
        f"NPU {card} has {address}, and the file says {config.get(card) or 'nothing'}."
        for card, address in _addresses(run).items()
        if address and config.get(card) != address
    ]
    return lasting(faults, "the file agrees with the cards.")


def _config_unseen(run: Run) -> Fact | None:
    mounted = run.container and hccn.CONFIG in run.container.sources_by_target
    return Fact(False, "the container mounts the file.") if mounted else None


def _tls(run: Run) -> Fact:
    on = [card for card in run.launch.cards if hccn.parse_tls(hccn.get(card, "tls"))]
    if on and on != run.launch.cards:
        return Fact(True, f"TLS is on only for NPU {listed(on)}.")
    return Fact(False, f"TLS is {'on' if on else 'off'}.", str(bool(on)))


def _image_chip(run: Run) -> Fact | None:
    found = list(pitfalls.check_chip(run.container.image, run.cards(), False)) if run.container else []
    return Fact(True if found[0].level == "error" else None, messages(found)[0]) if found else None


def _quantization_unset(run: Run) -> Fact | None:
    if run.launch.flags is None or run.launch.flags.get("quantization"):
        return Fact(False, "")
    source = run.container.sources_by_target.get(run.launch.model.path) if run.container else None
    if not source or not os.access(source, os.X_OK):
        return None
    described = os.path.exists(f"{source}/quant_model_description.json")
    return Fact(described, f"the weights are {'' if described else 'not '}Ascend-quantised.")


PROBES: dict[str, Probe] = {
    "link-down": _on_roce(_link_down),
    "npu-without-address": _on_roce(_without_address),
    "hccn-conf-stale": _on_roce(_config_stale),
    "hccn-conf-unseen": _config_unseen,
    "npu-tls": _tls,
    "image-chip": _image_chip,
    "quantization-unset": _quantization_unset,
}
