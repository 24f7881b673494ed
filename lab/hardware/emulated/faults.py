"""/etc/lab/fault set|clear NAME [ARGUMENT]. Most faults are only a file that the tools look for."""

import os
import signal
import sys
import time

from . import ascend, boot, cards, docker_package, nodes, nvidia, profiles, state

# Each fault's argument; N is a card.
FAULTS = {
    **dict.fromkeys(("link-down", "net-fault", "no-ip", "stale-hccn-conf", "ping-loss"), "N"),
    **dict.fromkeys(("no-lldp", "no-gateway", "tls-stuck", "no-headers", "no-dkms", "no-hiai-user"), ""),
    **dict.fromkeys(("no-super-node", "hccs-loss", "device-share", "modules-stay", "tls-host-only"), ""),
    **dict.fromkeys(("slow-port", "half-rate"), "N"),
    "test-hangs": "",
    "super-node": "ID",
    "tls-on": "[N]",
    "hccn-busy": "[CALLS]",
    **dict.fromkeys(("card-alarm", "card-busy", "card-missing"), "N"),
    **dict.fromkeys(("driver-version", "fabric-manager-version"), "VERSION"),
    **dict.fromkeys(("late-devices", "slow-installer"), "SECONDS"),
    **dict.fromkeys(("garbled-smi", "installer-fails", "no-docker"), ""),
    **nvidia.FAULTS,
    **dict.fromkeys(("engine-hang", "engine-fails", "nccl-sockets"), ""),
}
REMOVALS = {
    "no-headers": ascend.set_headers,
    "no-dkms": ascend.set_dkms,
    "no-hiai-user": ascend.set_user,
    "no-docker": docker_package.set_installed,
    "no-toolkit": nvidia.set_toolkit,
}
INTRUDER = "train.py"


def main(argv: list[str]) -> int:
    if len(argv) not in (2, 3) or argv[0] not in ("set", "clear") or argv[1] not in FAULTS:
        sys.exit(f"Usage: fault set|clear NAME [ARGUMENT], where NAME is one of: {', '.join(FAULTS)}")
    on, name, argument = argv[0] == "set", argv[1], "".join(argv[2:])
    takes, every = FAULTS[name], [str(card) for card in range(profiles.current().cards)]
    if (takes == "N" or (takes == "[N]" and argument)) and argument not in every:
        sys.exit(f"The fault {name} takes one of this host's cards: {', '.join(every) or 'it has none'}.")
    if on and takes in ("VERSION", "SECONDS", "ID") and not argument:
        sys.exit(f"The fault {name} takes {takes}.")

    if name in REMOVALS:
        REMOVALS[name](not on)
    elif name == "tls-on":
        for card in [argument] if argument else every:
            state.write(f"npu/{card}/tls", str(int(on)))
    elif name == "card-busy":
        (_occupy if on else _vacate)(int(argument))
    elif takes == "VERSION":
        _change_version(name, argument if on else "")
    else:
        _mark(f"{name}.{argument}" if takes == "N" else name, on, argument)

    if name == "card-missing":
        state.remove(f"/dev/{nodes.of_card(int(argument))}")
        nodes.make_for_driver()
    if profiles.current().platform == "nvidia":
        nvidia.after_fault(name)
    if name in ("tls-on", "no-ip", "no-gateway", "stale-hccn-conf", "no-super-node") and state.exists("npu"):
        ascend.write_hccn_conf()
    return 0


def _mark(name: str, on: bool, text: str) -> None:
    if on:
        state.write(f"faults/{name}", text, 0o666)
    else:
        state.remove(f"faults/{name}")


def _change_version(name: str, version: str) -> None:
    """Without a version, go back to the one before the fault."""
    saved = state.read(f"faults/{name}")
    _mark(name, bool(version), saved or state.read(name.replace("version", "installed")))
    version = version or saved
    if not version:
        return
    if name == "fabric-manager-version":
        nvidia.install(f"nvidia-fabricmanager-{version.split('.')[0]}", f"{version}-1")
        return
    state.write("driver-running", version)
    (ascend if profiles.current().platform == "ascend" else nvidia).set_version(version)
    nodes.make_for_driver()


def _occupy(card: int) -> None:
    taken, announce = os.pipe()
    if boot.detach():
        cards.name_this_process(INTRUDER)
        if cards.hold(card):
            os.write(announce, b".")
            signal.pause()
        os._exit(1)
    os.close(announce)
    if not os.read(taken, 1):
        sys.exit(f"Card {card} is already in use.")


def _vacate(card: int) -> None:
    pid = cards.holder(card)
    if pid and cards.process_name(pid) == INTRUDER:
        os.kill(pid, signal.SIGKILL)
        while cards.holder(card) == pid:
            time.sleep(0.01)
