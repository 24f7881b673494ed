"""Each profile's RDMA adapters. RoCE ports get a real interface, address and route, and carry nothing."""

import os

from . import state

# They strike the last cabled RoCE port, which on a Spark is the twin of the first.
FAULTS = ("roce-no-address", "roce-link-local", "roce-other-subnet")


class Adapter:
    def __init__(
        self, name: str, slot: str, layer: str, rate: int, cabled: bool = True, interface: str = ""
    ) -> None:
        self.name, self.slot, self.layer, self.rate = name, slot, layer, rate
        self.cabled, self.interface = cabled, interface
        self.manages_switches = False
        self.address = ""

    def is_up(self) -> bool:
        return self.manages_switches or (self.cabled and not state.fault("rdma-down"))


def adapters() -> list[Adapter]:
    build = {"h800": _h800, "b200": _b200, "gb10": _gb10}.get(state.read("profile"))
    own = 10 + int(state.read("index", "0"))
    found = build(own) if build else []
    for number, adapter in enumerate(found):
        adapter.rate //= 2 if state.fault("half-rate", number) else 1
    wrong = ("", f"169.254.7.{own}/16", f"10.{own}.0.2/24")
    for last in [adapter for adapter in found if adapter.address][-1:]:
        for fault, address in zip(FAULTS, wrong, strict=True):
            if state.fault(fault):
                last.address = address
    return found


def _h800(_: int) -> list[Adapter]:
    return [
        *(Adapter(f"mlx5_{n}", f"0000:{0x19 + 0x10 * n:02x}:00.0", "InfiniBand", 400) for n in range(8)),
        Adapter("mlx5_8", "0000:a1:00.0", "Ethernet", 25),
        Adapter("mlx5_9", "0000:b1:00.0", "InfiniBand", 400, cabled=False),
    ]


def _b200(own: int) -> list[Adapter]:
    """A rail for each GPU, and the four functions of the board's bridge (siderolabs/extensions issue 893)."""
    found = []
    for rail in range(8):
        bus = 0x19 + 0x10 * rail
        found.append(Adapter(f"mlx5_{rail}", f"0000:{bus:02x}:00.0", "Ethernet", 400, True, f"enp{bus}s0np0"))
        found[-1].address = f"198.18.{rail}.{own}/24"
    for function in range(4):
        found.append(Adapter(f"mlx5_{8 + function}", f"0000:ab:00.{function}", "InfiniBand", 100))
        found[-1].manages_switches = True
    return found


def _gb10(own: int) -> list[Adapter]:
    """One cable, named and addressed as in NVIDIA's playbook connect-two-sparks."""
    found = []
    for bus, domain, subnet in (("p1", "0000", 100), ("P2p1", "0002", 101)):
        for port in (0, 1):
            name, slot = f"{bus}s0f{port}", f"{domain}:01:00.{port}"
            found.append(Adapter(f"roce{name}", slot, "Ethernet", 200, port == 1, f"en{name}np{port}"))
        found[-1].address = f"192.168.{subnet}.{own}/24"
    return found


def configure_interfaces() -> None:
    lines = []
    for number, adapter in enumerate(adapters()):
        name = adapter.interface
        if not name:
            continue
        if not os.path.exists(f"/sys/class/net/{name}"):
            lines += [f"link add {name} up type veth peer name switch{number}", f"link set switch{number} up"]
        lines.append(f"address flush dev {name} scope global")
        if adapter.address:
            lines.append(f"address add {adapter.address} dev {name}")
    if lines:
        state.write("/run/lab/roce", "\n".join(lines))
        os.spawnlp(os.P_WAIT, "ip", "ip", "-batch", "/run/lab/roce")


def nccl_error(wanted: str) -> str | None:
    """How NCCL fails on an adapter of NCCL_IB_HCA that leads to no other host (getainode/ainode PR 89)."""
    names = [name.partition(":")[0] for name in wanted.removeprefix("=").split(",")]
    for adapter in adapters():
        astray = adapter.address.startswith(("169.254.", "10."))
        if adapter.name in names and (adapter.manages_switches or astray):
            return (
                "RuntimeError: NCCL error: unhandled system error. "
                f"Call to ibv_modify_qp failed with 110 Connection timed out, on dev {adapter.name}:1"
            )
    return None
