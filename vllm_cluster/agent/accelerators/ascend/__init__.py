"""Huawei Ascend NPUs, which have network ports of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Mapping, Sequence

from ....contract.cards import Card, Cards, Hardware
from ....contract.findings import Finding
from ...host.network import Link
from ...host.shell import run
from ...host.text import listed
from ..base import Accelerator
from . import hccn, images, npu_smi, tls

if TYPE_CHECKING:
    from ....contract.checks import Host
    from ....contract.fabric import Command, FabricHost, Port, Survey
    from ....contract.launch import Launch
    from ....contract.status import Settings
    from ...checks.inspection import Inspection
    from ...driver.vendor import Driver, State
    from ...facts.run import Probe
    from ...host.folder import Folder
    from ...host.holders import Holders

_SUPPORT_COMMANDS = {
    "npu-smi.txt": ["npu-smi", "info"],
    "hccn.conf": ["cat", "/etc/hccn.conf"],
    "driver-version.txt": ["cat", "/usr/local/Ascend/driver/version.info"],
    "driver-install.log": ["tail", "-n", "2000", "/var/log/ascend_seclog/ascend_install.log"],
}
_CANN_FOLDERS = ["/root/ascend/log", "/var/log/npu"]
_CANN_FILES, _CANN_BYTES = 40, 1024 * 1024


class Ascend(Accelerator):
    noun, tool, runtime, device_file = "NPU", "npu-smi", "ascend", "/dev/davinci{}"
    idle_mib = 6144  # An idle card uses about 3.4 GB for itself.
    check_ids = ("firmware-version", "driver-containers", "cards-kept", "image-chip")
    fabric_check_ids = card_network_check_ids = tuple(
        f"npu-{topic}"
        for topic in ("link", "health", "ip", "config", "lldp", "gateway", "netdetect", "ping", "tls")
    )

    def read(self) -> Cards:
        return npu_smi.read()

    def cards_on_bus(self) -> int:
        # Huawei also makes a server's other chips, so only its class of accelerators counts.
        return run(["lspci", "-n", "-d", "19e5:"]).stdout.count(" 1200: ")

    def driver(self) -> Driver:
        from .driver import AscendDriver

        return AscendDriver()

    def usable_mib(self, total_mib: int) -> int:
        # npu-smi counts memory that the driver keeps: torch sees 60.96 GiB of a 64 GiB card.
        return 62423 if total_mib == 65536 else total_mib

    def health_command(self, card: Card) -> str:
        return f"npu-smi info -t health -i {card.board} -c {card.chip}"

    def support_files(self, container: str) -> dict[str, str]:
        inside = ["docker", "exec", container]
        logs = run([*inside, "find", *_CANN_FOLDERS, "-type", "f", "-name", "*.log", "-printf", "%T@ %p\\n"])
        newest = [line.partition(" ")[2] for line in sorted(logs.stdout.splitlines())[-_CANN_FILES:]]
        cann = {f"cann{path}": run([*inside, "tail", "-c", str(_CANN_BYTES), path]).stdout for path in newest}
        return {**{name: run(argv).text for name, argv in _SUPPORT_COMMANDS.items()}, **cann}

    def inspect(
        self, seen: Inspection, host: Host, cards: list[Card], holders: Holders, driver: State | None
    ) -> None:
        from . import checks, kept_cards, pitfalls

        own = [card for card in cards if card.id in host.cards]
        seen.add("cards-kept", kept_cards.check(host, own, holders))
        seen.add("image-chip", pitfalls.check_chip(host.container.image, own, seen.runs))
        if host.spans_hosts and own:
            seen.add("npu-link", checks.check_network(own, seen))

    def inspect_without_driver(self, seen: Inspection, host: Host) -> None:
        from . import checks

        if host.spans_hosts:
            seen.add("npu-link", checks.check_pci_bus())

    def check_image_name(self, image: str, driver: str) -> Iterable[Finding]:
        return images.check_name(image, driver)

    def probes(self) -> Mapping[str, Probe]:
        from . import facts

        return facts.PROBES

    def why_silent(self, said: str, cards: list[int], waived: Sequence[str]) -> str | None:
        reason = f"another container keeps one of NPU {listed(cards)}. `vllm-cluster check` names it."
        return reason if "ret is -8020" in said and "cards-free" not in waived else None

    def read_with_temperatures(self) -> tuple[list[Card], dict[int, float]]:
        return npu_smi.read_with_temperatures()

    def links(self, cards: list[int], env: Mapping[str, str], waived: Sequence[str]) -> list[Link]:
        if "npu-link" in waived:
            return []
        # The ports of a super node's servers have neither cables nor addresses.
        addressed = hccn.read_config()
        return [
            Link(hccn.port_name(card), hccn.parse_link(hccn.get(card, "link")) == "UP")
            for card in cards
            if card in addressed
        ]

    def prepare_fabric(
        self, folder: Folder, cards: list[int], tls_on: bool | None, waived: Sequence[str]
    ) -> str | None:
        return None if "npu-tls" in waived else tls.before_start(folder, cards, tls_on)

    def cut_over_fabric(self, folder: Folder, launch: Launch, cards: list[int], settings: Settings) -> None:
        from . import tls_change

        if "npu-tls" not in settings.waived:
            tls_change.cut_over(folder, launch, cards, settings.timeouts)

    def survey(self, folder: Folder, host: FabricHost, nic: Port) -> Survey:
        from . import bandwidth

        return bandwidth.survey(host, nic)

    def bandwidth_test(self, host: FabricHost, port: Port, number: int, peer: str | None) -> Command:
        from . import bandwidth

        return bandwidth.command(host, port, peer)

    def fabric_drift(self, folder: Folder, wanted: Hardware) -> str | None:
        has_switch = wanted.spans_hosts and "npu-tls" not in wanted.waived
        return tls.drift(folder, wanted.cards, wanted.tls) if has_switch else None


ACCELERATOR = Ascend()
