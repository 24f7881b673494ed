"""Emulated accelerators for lab hosts: stateful tools, drivers and installers, and their faults."""

from pathlib import Path

from lab.disk import write
from lab.paths import HOST_PYTHON

from .emulated.faults import FAULTS
from .emulated.profiles import FIRMWARE, PROFILES
from .files import HOST_LIBRARY, copy_emulators, launcher

__all__ = ["FAULTS", "FIRMWARE", "PROFILES", "install", "profile_for", "write_installer"]

EMULATED = "lab.hardware.emulated"
# Kept in /etc/lab/programs. A driver or package puts them where they belong when it is installed.
PROGRAMS = {
    "npu-smi": ("npu_smi", "main"),
    "upgrade-tool": ("npu_smi", "upgrade_tool"),
    "nvidia-smi": ("nvidia_smi", "main"),
    "nvidia-ctk": ("nvidia", "toolkit_command"),
    "nv-fabricmanager": ("nvidia", "fabric_manager_command"),
    "apt-get": ("apt", "apt_get"),
    "apt-cache": ("apt", "apt_cache"),
    "dpkg-query": ("apt", "dpkg_query"),
    "lspci": ("buses", "lspci"),
    "ibstat": ("buses", "ibstat"),
    "ib_write_bw": ("perftest", "ib_write_bw"),
    "ascend-installer": ("ascend_installer", "main"),
}


def profile_for(platform: str, image: str) -> str:
    if platform == "nvidia":
        return "gb10" if "vllm-node" in image else "h800"
    return "910b" if platform == "ascend" else "cpu"


def install(root: Path, platform: str, profile: str, index: int, driver: str | None) -> None:
    """Fit a host that has not booted yet. `driver` is a version, "default", or None for a bare host.

    The first run of /etc/lab/boot finishes the work, because `root` may be only an overlay's upper layer.
    """
    hardware = PROFILES[profile]
    if hardware.platform != platform:
        raise ValueError(f"The profile {profile} is {hardware.platform} hardware, not {platform}.")
    copy_emulators(root, HOST_LIBRARY, "hardware")
    for name, (module, function) in PROGRAMS.items():
        write(
            root, f"/etc/lab/programs/{name}", launcher(HOST_LIBRARY, f"{EMULATED}.{module}", function), 0o755
        )
    write(root, "/etc/lab/programs/hccn_tool", Path(__file__).with_name("hccn_tool").read_text(), 0o755)
    write(root, "/etc/lab/boot", launcher(HOST_LIBRARY, f"{EMULATED}.boot"), 0o755)
    write(root, "/etc/lab/fault", launcher(HOST_LIBRARY, f"{EMULATED}.faults"), 0o755)

    first_driver = hardware.driver if driver == "default" else driver or ""
    facts = {"profile": profile, "index": index, "card-count": hardware.cards, "first-boot": first_driver}
    for name, value in facts.items():
        write(root, f"/etc/lab/{name}", f"{value}\n")
    # A container of any user writes these.
    for name in ("engine-starts.jsonl", *(f"cards/{card}" for card in range(hardware.cards))):
        write(root, f"/etc/lab/{name}", "", 0o666)
    (root / "etc/lab/faults").mkdir(exist_ok=True)
    (root / "etc/lab/faults").chmod(0o777)

    if platform == "ascend":
        packages, firmware = root / "opt/ascend-packages", FIRMWARE[hardware.driver]
        write_installer(
            packages / f"Ascend-hdk-910b-npu-driver_{hardware.driver}_linux-aarch64.run",
            "driver",
            hardware.driver,
        )
        write_installer(packages / f"Ascend-hdk-910b-npu-firmware_{firmware}.run", "firmware", firmware)


def write_installer(path: Path, kind: str, version: str) -> None:
    """Write an Ascend `.run` package of the kind "driver" or "firmware". It works only on a lab host."""
    if kind not in ("driver", "firmware"):
        raise ValueError(f"An installer is for the driver or the firmware, not for {kind!r}.")
    program = "$LAB_ROOT/etc/lab/programs/ascend-installer"
    script = f'#!/bin/bash\nexec {HOST_PYTHON} -S "{program}" {kind} {version} "$@"\n'
    write(path.parent, path.name, script, 0o755)
