"""The software of an NVIDIA host: driver, fabric manager and container toolkit."""

import os

from . import nodes, packages, profiles, rdma, state, sysfs, toolkit
from .packages import TOOLKIT, TOOLKIT_VERSION

UNIT = "units/nvidia-fabricmanager"
FAULTS = dict.fromkeys(
    (
        "driver-mismatch",
        "closed-modules",
        "fabric-manager-stopped",
        "no-nvlsm",
        "no-ib-umad",
        "no-toolkit",
        "cdi-only",
        "rdma-down",
        *rdma.FAULTS,
    ),
    "",
)
SWITCH_TOOLS = ("nvlsm", "infiniband-diags")


def first_boot(driver: str) -> None:
    for program in ("ibstat", "ib_write_bw"):
        state.place(program, "/usr/local/bin")
    state.script("/usr/local/bin/apt-mark")
    module = f"{state.path('module')}/"
    state.script("/usr/local/bin/modinfo", f'[ "$1 $3" = "-F nvidia" ] && cat "{module}$2"')
    packages.set_up()
    if state.read("profile") == "gb10":
        state.write("/etc/dgx-release", 'DGX_NAME="DGX Spark"\nDGX_PRETTY_NAME="NVIDIA DGX Spark"')
    if driver:
        if profiles.has_switch_bridge():
            change_packages(_offered(*SWITCH_TOOLS))
        set_version(driver)
        set_toolkit(True)
        toolkit.register_runtime(True)


def boot() -> None:
    state.remove("faults/driver-mismatch")
    _load_modules()
    nodes.make("infiniband/rdma_cm", *(f"infiniband/uverbs{n}" for n in range(len(rdma.adapters()))))
    _show_adapters()
    if not state.ROOT:
        sysfs.mount()
    toolkit.write_cdi_spec()
    start_fabric_manager()


def after_fault(name: str) -> None:
    if name in ("rdma-down", "half-rate", "no-ib-umad", *rdma.FAULTS):
        _show_adapters()
    if name == "closed-modules":
        set_version(state.read("driver-installed"))
    if name == "no-nvlsm":
        change_packages({} if state.fault(name) else _offered("nvlsm"), ["nvlsm"])
    if name == "cdi-only":
        set_toolkit(True)
        toolkit.register_runtime(not state.fault(name))
        toolkit.write_cdi_spec()
    if name.startswith("fabric-manager") or name in ("no-nvlsm", "no-ib-umad"):
        start_fabric_manager()


def set_version(driver: str) -> None:
    """As a host that has booted with this driver."""
    own = packages.suffix(driver)
    flavour = own + "-open" * (profiles.is_blackwell() and not state.fault("closed-modules"))
    names = [f"nvidia-driver{flavour}", f"nvidia-dkms{flavour}", f"libnvidia-compute{own}"]
    names += [f"nvidia-kernel-common{own}", "nvidia-modprobe"]
    earlier = [name for name in packages.installed() if "nvidia" in name and name != TOOLKIT]
    change_packages(dict.fromkeys(names, f"{driver}-0ubuntu1"), earlier)
    _load_modules()
    if profiles.has_nvswitch():
        install(f"nvidia-fabricmanager{packages.suffix(driver, 580)}", f"{driver}-1")
        state.write(f"{UNIT}.enabled")
        start_fabric_manager()


def start_fabric_manager() -> None:
    """The real one refuses any driver but its own version. Behind a bridge it needs nvlsm and ib_umad."""
    fits = state.read("fabric-manager-installed") == state.read("driver-running")
    wanted = state.exists(f"{UNIT}.enabled") and not state.fault("fabric-manager-stopped")
    hindered = state.exists("lacks-nvlsm") or (profiles.has_switch_bridge() and state.fault("no-ib-umad"))
    state.switch(f"{UNIT}.active", fits and wanted and profiles.has_nvswitch() and not hindered)


def install(fabric_manager: str, version: str) -> None:
    change_packages({fabric_manager: version}, [name for name in packages.installed() if "fabric" in name])


def change_packages(added: dict[str, str], removed: list[str] | None = None) -> None:
    """What dpkg does: the files of these packages come and go."""
    kept = {name: version for name, version in packages.installed().items() if name not in (removed or [])}
    now = kept | added
    packages.record(now)
    for name, release in added.items():
        version = release.partition("-")[0]
        if name.startswith("nvidia-dkms"):
            state.write("driver-installed", version)
            state.write("module/version", version)
            state.write("module/license", "Dual MIT/GPL" if name.endswith("-open") else "NVIDIA")
            state.place("nvidia-smi", "/usr/bin")
        elif name.startswith("nvidia-fabricmanager"):
            state.write("fabric-manager-installed", version)
            state.place("nv-fabricmanager", "/usr/bin")
        elif name == TOOLKIT:
            toolkit.place(True)
    state.switch("/opt/nvidia/nvlsm/sbin/nvlsm", "nvlsm" in now)
    state.switch("lacks-nvlsm", profiles.has_switch_bridge() and not set(SWITCH_TOOLS) <= set(now))


def set_toolkit(present: bool) -> None:
    change_packages(_offered(TOOLKIT) if present else {}, [TOOLKIT])
    toolkit.place(present)


def toolkit_command(argv: list[str]) -> int:
    if argv == ["--version"]:
        print(f"NVIDIA Container Toolkit CLI version {TOOLKIT_VERSION}")
    elif argv[:2] == ["runtime", "configure"] and os.access(state.path("/etc"), os.W_OK):
        toolkit.register_runtime(True)
        print("INFO[0000] Wrote updated config to /etc/docker/daemon.json")
        print("INFO[0000] It is recommended that docker daemon be restarted.")
    else:
        print(f"ERRO[0000] unable to run: {' '.join(argv)}")
        return 1
    return 0


def fabric_manager_command(_: list[str]) -> int:
    print(f"Fabric Manager version is : {state.read('fabric-manager-installed')}")
    return 0


def _offered(*names: str) -> dict[str, str]:
    return {one["Package"]: one["Version"] for one in packages.repository() if one["Package"] in names}


def _load_modules() -> None:
    state.write("modules-running", "closed" if state.read("module/license") == "NVIDIA" else "open")


def _show_adapters() -> None:
    sysfs.write()
    if not state.ROOT:
        rdma.configure_interfaces()
