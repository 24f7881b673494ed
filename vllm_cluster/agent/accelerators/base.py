"""All that the product asks of a platform. The defaults find nothing and change nothing.

The supervisor loads a platform in order to read its cards, so a method imports whatever else it needs itself.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Mapping, Sequence

from ...contract.cards import Card, Cards, Hardware

if TYPE_CHECKING:
    from ...contract.checks import Host
    from ...contract.fabric import Command, FabricHost, Port, Survey
    from ...contract.findings import Finding
    from ...contract.launch import Launch
    from ...contract.status import Settings
    from ..checks.inspection import Inspection
    from ..driver.vendor import Driver, State
    from ..facts.run import Probe
    from ..host.docker import Inspected
    from ..host.folder import Folder
    from ..host.holders import Holders
    from ..host.network import Link


class Accelerator:
    has_cards = True
    noun = "card"
    tool = ""
    """The program by which its hosts are recognised."""
    runtime = ""
    """The Docker runtime that passes its cards in."""
    device_file = ""
    """What a container must have for the card `{}`."""
    idle_mib = 0
    """A card that uses more is held by someone."""
    check_ids: Sequence[str] = ()
    fabric_check_ids: Sequence[str] = ()
    """Those that need several hosts."""
    card_network_check_ids: Sequence[str] = ()
    """Those of the latter that need a working driver."""

    def read(self) -> Cards:
        return Cards(None, [])

    def cards_on_bus(self) -> int:
        """They show there with or without a driver."""
        return 0

    def driver(self) -> Driver:
        raise NotImplementedError("a platform that has cards has a driver")

    def is_held(self, card: Card) -> bool:
        """A card can hold memory and list no process, above all when it is asked from a container."""
        return bool(card.processes) or (not card.unified and card.used_mib > self.idle_mib)

    def usable_mib(self, total_mib: int) -> int:
        return total_mib

    def health_command(self, card: Card) -> str:
        return self.tool

    def names_card(self, container: Inspected, card: int) -> bool:
        """Whether the container was started with this card."""
        return self.device_file.format(card) in container.devices

    def support_files(self, container: str) -> dict[str, str]:
        return {}

    # The checks

    def old_docker_fault(self, privileged: bool) -> str | None:
        """Why Docker 18.09 will not do."""
        return None

    def check_docker(self, host: Host, cgroup_driver: str | None) -> Iterable[Finding]:
        return ()

    def inspect(
        self, seen: Inspection, host: Host, cards: list[Card], holders: Holders, driver: State | None
    ) -> None:
        """`cards` are all that the host has. `driver` is None when `up` is about to change it."""

    def inspect_without_driver(self, seen: Inspection, host: Host) -> None:
        """In place of `inspect`, on a host that has yet to get a working driver."""

    def check_image_name(self, image: str, driver: str) -> Iterable[Finding]:
        """Before the image is pulled."""
        return ()

    def check_image(self, image: str, env: Mapping[str, str], driver: str) -> Iterable[Finding]:
        """With the image's own variables, once it is on the host."""
        return ()

    def check_engine(self, env: Mapping[str, str], cards: list[int], spans_hosts: bool) -> Iterable[Finding]:
        """On the host, with the engine's variables over the image's."""
        return ()

    # After a failure

    def probes(self) -> Mapping[str, Probe]:
        """By the name of the fact that each one reads."""
        return {}

    def kernel_faults(self, messages: list[str], cards: list[int]) -> list[str]:
        """Those of the kernel's messages that tell of a fault of these cards."""
        return []

    # Before each start, in the container

    def blocks_start(self, card: Card) -> bool:
        return card.broken

    def why_silent(self, said: str, cards: list[int], waived: Sequence[str]) -> str | None:
        """For a tool that failed with words which mean that the engine would fail too."""
        return None

    def prepare_fabric(
        self, folder: Folder, cards: list[int], tls_on: bool | None, waived: Sequence[str]
    ) -> str | None:
        """Why the cards cannot reach those of other hosts."""
        return None

    # The metrics, in the container

    def read_with_temperatures(self) -> tuple[list[Card], dict[int, float]]:
        """The latter in Celsius, by the card's id."""
        return self.read().devices, {}

    def links(self, cards: list[int], env: Mapping[str, str], waived: Sequence[str]) -> list[Link]:
        """The ports, other than NICs, over which an engine with these variables reaches other hosts."""
        return []

    # The network between hosts

    def resolve(self, folder: Folder, variable: str, interface: str | None) -> str | None:
        """The value of a variable that is `<auto>`, if it is one of the platform's."""
        return None

    def cut_over_fabric(self, folder: Folder, launch: Launch, cards: list[int], settings: Settings) -> None:
        """Puts in force what the fabric step only agreed on, since an engine was running."""

    def survey(self, folder: Folder, host: FabricHost, nic: Port) -> Survey:
        """For `vllm-cluster fabric`."""
        from ...contract.fabric import Survey

        return Survey(nic)

    def bandwidth_test(self, host: FabricHost, port: Port, number: int, peer: str | None) -> Command:
        """It sends to the `peer`, or receives without one. The two may meet on the TCP port `number`."""
        raise NotImplementedError("a platform that has ports of its own can measure them")

    def fabric_drift(self, folder: Folder, wanted: Hardware) -> str | None:
        return None
