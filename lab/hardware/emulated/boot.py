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

    delay = float(state.read("faults/late-devices") or 0)
    state.remove("faults/late-devices")
    if delay and not detach():
        return 0
    time.sleep(delay)
    if state.read("driver-running"):
        nodes.make_for_driver()
    return 0


def detach() -> bool:
    """Fork. True in the child, which lives on without the caller's session and streams."""
    if os.fork():
        return False
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    return True
