"""/etc/lab/boot: what a host's kernel and driver do before Docker starts."""

import os
import time

from . import ascend, nodes, nvidia, profiles, state


def main(_: list[str]) -> int:
    state.remove("faults/engine-hang")
    platform = {"ascend": ascend, "nvidia": nvidia}.get(profiles.current().platform)
    if platform is None:
        return 0
    if state.exists("first-boot"):
        state.place("lspci", "/usr/bin")
        platform.first_boot(state.read("first-boot"))
        state.remove("first-boot")
    state.write("driver-running", state.read("driver-installed"))
    platform.boot()
    if state.read("profile") == "gb10" and not os.environ.get("LAB_ROOT"):
        _show_unified_memory()

    delay = float(state.read("faults/late-devices") or 0)
    state.remove("faults/late-devices")
    if delay and not detach():
        return 0
    time.sleep(delay)
    if state.read("driver-running"):
        nodes.make_for_driver()
    return 0


def _show_unified_memory() -> None:
    """A Spark's GPU has the system's memory, and a lab host would show this machine's."""
    with open("/run/meminfo", "w") as file:
        file.write("MemTotal: 126000000 kB\nMemFree: 118000000 kB\nMemAvailable: 118000000 kB\n")
        file.write("Buffers: 0 kB\nCached: 0 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n")
    os.spawnlp(os.P_WAIT, "mount", "mount", "--bind", "/run/meminfo", "/proc/meminfo")


def detach() -> bool:
    """Fork. True in the child, which lives on without the caller's session and streams."""
    if os.fork():
        return False
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    return True
