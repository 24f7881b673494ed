"""The PCI devices and RDMA adapters of an NVIDIA host, as the kernel shows them under /sys."""

import os

from . import buses, rdma, state

OWN, REAL = "/run/lab/sys", "/run/lab/real-sys"
NO_GID = ":".join(["0000"] * 8)


def write() -> None:
    for slot, (_, number, _, ids) in buses.devices().items():
        vendor, device = ids.split(":")
        for name, value in {"class": f"{number}00", "vendor": vendor, "device": device}.items():
            state.write(f"{OWN}/bus/pci/devices/{slot}/{name}", f"0x{value}")
    for adapter in rdma.adapters():
        _write_adapter(adapter)
    state.switch(f"{OWN}/class/infiniband_mad/abi_version", not state.fault("no-ib-umad"), "5")


def mount() -> None:
    """sysfs takes no new entries, so its folders are covered by ours, with links to all else in them."""
    os.makedirs(REAL)
    os.spawnlp(os.P_WAIT, "mount", "mount", "--bind", "/sys", REAL)
    os.spawnlp(os.P_WAIT, "mount", "mount", "--make-private", REAL)
    for folder in ("bus", "class"):
        for name in set(os.listdir(f"{REAL}/{folder}")) - set(os.listdir(f"{OWN}/{folder}")):
            os.symlink(f"{REAL}/{folder}/{name}", f"{OWN}/{folder}/{name}")
        os.spawnlp(os.P_WAIT, "mount", "mount", "--bind", f"{OWN}/{folder}", f"/sys/{folder}")


def _write_adapter(adapter: rdma.Adapter) -> None:
    folder, device = f"{OWN}/class/infiniband/{adapter.name}", f"bus/pci/devices/{adapter.slot}"
    up = adapter.is_up()
    port = {
        "state": "4: ACTIVE" if up else "1: DOWN",
        "rate": f"{adapter.rate if up else 40} Gb/sec",
        "link_layer": adapter.layer,
    }
    # Each address has two entries, for RoCE v1 and v2.
    gids = ["fe80:0000:0000:0000:4ebb:47ff:fe2a:0001", NO_GID]
    if adapter.address:
        digits = bytes(map(int, adapter.address.partition("/")[0].split("."))).hex(":", 2)
        gids[1] = f"0000:0000:0000:0000:0000:ffff:{digits}"
    for index in range(4):
        port[f"gids/{index}"] = gids[index // 2]
        port[f"gid_attrs/ndevs/{index}"] = "" if gids[index // 2] == NO_GID else adapter.interface
    for name, value in port.items():
        state.write(f"{folder}/ports/1/{name}", value)
    # Only root may read it, and only the bridge's limited functions have the mark.
    marked = adapter.manages_switches and adapter.slot[-1] in "23"
    state.write(f"{OWN}/{device}/vpd", "NVIDIA ConnectX-7 VA MLX:MN=MLNX" + ":SMDL=SW_MNG" * marked, 0o600)
    # A DGX Spark's kernel reports a "32.0 GT/s PCIe x4 link" for each adapter.
    lanes = "4" if state.read("profile") == "gb10" else "16"
    for kind in ("current", "max"):
        state.write(f"{OWN}/{device}/{kind}_link_speed", "32.0 GT/s PCIe")
        state.write(f"{OWN}/{device}/{kind}_link_width", lanes)
    if adapter.interface:
        os.makedirs(state.path(f"{OWN}/{device}/net/{adapter.interface}"), exist_ok=True)
    if not state.exists(f"{folder}/device"):
        os.symlink(f"../../../{device}", state.path(f"{folder}/device"))
