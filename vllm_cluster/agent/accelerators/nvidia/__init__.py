"""NVIDIA GPUs, with InfiniBand or RoCE between hosts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Mapping, Sequence

from ....contract.cards import Card, Cards, Hardware
from ....contract.findings import Finding
from ...host.shell import run
from ..base import Accelerator
from . import cdi, images, nvidia_smi

if TYPE_CHECKING:
    from ....contract.checks import Host
    from ....contract.fabric import Command, FabricHost, Port, Survey
    from ....contract.launch import Launch
    from ....contract.status import Settings
    from ...checks.inspection import Inspection
    from ...driver.vendor import Driver, State
    from ...facts.run import Probe
    from ...host.docker import Inspected
    from ...host.folder import Folder
    from ...host.holders import Holders
    from ...host.network import Link


class Nvidia(Accelerator):
    noun, tool, runtime = "GPU", "nvidia-smi", "nvidia"
    idle_mib = 2048  # An idle card uses under 1 GB.
    check_ids = (
        "driver-modules",
        "container-toolkit",
        "toolkit-cgroups",
        "fabric-manager",
        "cgroup-driver",
        "pcie-acs",
        "page-cache",
    )
    fabric_check_ids = ("rdma", "rdma-gid")

    def read(self) -> Cards:
        return nvidia_smi.read()

    def cards_on_bus(self) -> int:
        from . import pci

        return len(pci.gpus())

    def driver(self) -> Driver:
        from .driver import NvidiaDriver

        return NvidiaDriver()

    def health_command(self, card: Card) -> str:
        return f"nvidia-smi -q -i {card.id}"

    def names_card(self, container: Inspected, card: int) -> bool:
        names = {str(card), f"{cdi.KIND}={card}", f"{cdi.KIND}=all"}
        return container.requests_by_count or bool(names.intersection(container.requested_ids))

    def support_files(self, container: str) -> dict[str, str]:
        return {"nvidia-smi.txt": run(["nvidia-smi", "-q"]).text, "ibstat.txt": run(["ibstat"]).text}

    def old_docker_fault(self, privileged: bool) -> str:
        return "it cannot give a container GPUs before 19.03. Upgrade Docker."

    def check_docker(self, host: Host, cgroup_driver: str | None) -> Iterable[Finding]:
        if cgroup_driver == "systemd" and not host.privileged and not host.cdi:
            yield Finding(
                "cgroup-driver",
                "Docker uses systemd's cgroups, so `systemctl daemon-reload` can take the GPUs from a "
                'running container. Set "exec-opts": ["native.cgroupdriver=cgroupfs"] in '
                "/etc/docker/daemon.json.",
                "warning",
            )

    def inspect(
        self, seen: Inspection, host: Host, cards: list[Card], holders: Holders, driver: State | None
    ) -> None:
        from . import checks, pitfalls, toolkit

        if driver:
            seen.add("fabric-manager", checks.check_fabric_manager(driver))
        seen.add("container-toolkit", toolkit.check(host, seen.driver, not driver, seen.runs))
        seen.add("toolkit-cgroups", pitfalls.check_cgroups(host, seen.runs))
        seen.add("pcie-acs", checks.check_acs(host))
        seen.add("page-cache", checks.check_page_cache(host, cards, holders))
        self.inspect_without_driver(seen, host)

    def inspect_without_driver(self, seen: Inspection, host: Host) -> None:
        from . import checks

        if host.rdma:
            seen.add("rdma", checks.check_rdma(host.rdma, seen))

    def check_image_name(self, image: str, driver: str) -> Iterable[Finding]:
        return images.check_name(image, driver)

    def check_image(self, image: str, env: Mapping[str, str], driver: str) -> Iterable[Finding]:
        return images.check(image, env, driver)

    def check_engine(self, env: Mapping[str, str], cards: list[int], spans_hosts: bool) -> Iterable[Finding]:
        from . import pitfalls

        return pitfalls.check_engine(env, cards, spans_hosts)

    def probes(self) -> Mapping[str, Probe]:
        from . import facts

        return facts.PROBES

    def kernel_faults(self, messages: list[str], cards: list[int]) -> list[str]:
        from . import facts

        return facts.xids(messages, cards)

    def blocks_start(self, card: Card) -> bool:
        # An ECC error ends the process that met it, and the card then usually works again.
        return card.broken and "ECC" not in card.health

    def why_silent(self, said: str, cards: list[int], waived: Sequence[str]) -> str | None:
        # Under systemd's cgroups, `systemctl daemon-reload` takes the cards from a running container.
        lost = "NVML: Unknown Error" in said
        return "the container has lost its cards, and restarts to get them back." if lost else None

    def read_with_temperatures(self) -> tuple[list[Card], dict[int, float]]:
        return nvidia_smi.read_with_temperatures()

    def links(self, cards: list[int], env: Mapping[str, str], waived: Sequence[str]) -> list[Link]:
        from . import rdma, roce

        return [rdma.link_of(name) for name in rdma.named_in(env.get(roce.VARIABLE, ""))]

    def resolve(self, folder: Folder, variable: str, interface: str | None) -> str | None:
        from . import roce

        return roce.resolve(folder, interface).get(variable)

    def cut_over_fabric(self, folder: Folder, launch: Launch, cards: list[int], settings: Settings) -> None:
        from . import roce

        roce.cut_over(folder, launch)

    def survey(self, folder: Folder, host: FabricHost, nic: Port) -> Survey:
        from . import bandwidth

        return bandwidth.survey(folder, host, nic)

    def bandwidth_test(self, host: FabricHost, port: Port, number: int, peer: str | None) -> Command:
        from . import bandwidth

        return bandwidth.command(host, port, number, peer)

    def fabric_drift(self, folder: Folder, wanted: Hardware) -> str | None:
        from . import roce

        return None if "rdma" in wanted.waived else roce.drift(folder)


ACCELERATOR = Nvidia()
