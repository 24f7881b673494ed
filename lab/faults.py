"""Things that go wrong with a host. Each takes `on`: True to cause the fault, False to mend it.

Those of the network and of mounts end with the host's next boot.
"""

import inspect
import shlex
import uuid
from collections.abc import Callable

from lab import hardware
from lab.commands import capture
from lab.errors import LabError
from lab.host import Host
from lab.machine.cables import BRIDGE
from lab.paths import TOOLS


def partition(host: Host, on: bool) -> None:
    """Nothing reaches the host or leaves it, and its links stay up."""
    attachment = ["nomaster"] if on else ["master", BRIDGE]
    for link in host.links:
        host.controller.run(["ip", "link", "set", link["port"], *attachment])


def isolate(host: Host, on: bool) -> None:
    """The host loses the other hosts, while the controller still reaches it."""
    action = "--append" if on else "--delete"
    for address in host.controller.addresses():
        host.run(["iptables", action, "INPUT", "--source", address, "--jump", "ACCEPT"])
    host.run(["iptables", action, "INPUT", "!", "--in-interface", "lo", "--jump", "DROP"])


def firewall(host: Host, on: bool, ports: str = "32768:60999") -> None:
    """New inbound connections to these ports are dropped."""
    rule = ["INPUT", "!", "--in-interface", "lo", "--protocol", "tcp", "--syn", "--dport", ports]
    host.run(["iptables", "--insert" if on else "--delete", *rule, "--jump", "DROP"])


def closed_port(host: Host, on: bool, port: str, source: str | None = None) -> None:
    """Connections to the port are rejected as firewalld rejects them, except those from `source`."""
    rule = ["INPUT", "!", "--in-interface", "lo", "--protocol", "tcp", "--dport", port]
    rule += ["!", "--source", source] if source else []
    rule += ["--jump", "REJECT", "--reject-with", "icmp-admin-prohibited"]
    host.run(["iptables", "--insert" if on else "--delete", *rule])


def mtu(host: Host, on: bool, size: str = "1400") -> None:
    """The host's links get another MTU than 1500."""
    for link in host.links:
        host.run(["ip", "link", "set", link["name"], "mtu", size if on else "1500"])


def rate(host: Host, on: bool, speed: str = "100mbit") -> None:
    """The host's links carry this much in each direction."""
    verb = "replace" if on else "delete"
    shape = ["tbf", "rate", speed, "burst", "256kb", "latency", "50ms"] if on else []
    for link in host.links:
        host.run(["tc", "qdisc", verb, "dev", link["name"], "root", *shape])
        host.controller.run(["tc", "qdisc", verb, "dev", link["port"], "root", *shape])


def docker_restart(host: Host, on: bool) -> None:
    """Docker restarts, and stops its containers to do so."""
    host.run(["systemctl", "restart" if on else "start", "docker"])


def docker_stopped(host: Host, on: bool) -> None:
    """Docker is down."""
    host.run(["systemctl", "stop" if on else "start", "docker"])


def docker_disabled(host: Host, on: bool) -> None:
    """Docker runs, but will not start at the next boot."""
    host.run(["systemctl", "disable" if on else "enable", "docker"])


def slow_boot(host: Host, on: bool, seconds: str = "10") -> None:
    """Each boot takes this much longer."""
    file = host.path("/etc/lab/boot-seconds")
    if on:
        file.write_text(seconds)
    else:
        file.unlink(missing_ok=True)


def password_only(host: Host, on: bool) -> None:
    """No account knows the controller's key, so sshd asks for a password."""
    old, new = ("authorized_keys", "withheld_keys") if on else ("withheld_keys", "authorized_keys")
    host.run(f'for folder in /root/.ssh /home/*/.ssh; do mv "$folder/{old}" "$folder/{new}"; done')


def login_prints(host: Host, on: bool, text: str = "Welcome to the GPU pool!") -> None:
    """bash reads .bashrc for a command that comes over SSH, too."""
    line = f"echo {shlex.quote(text)}\n"
    for home in (host.path("/root"), *host.path("/home").iterdir()):
        file = home / ".bashrc"
        others = file.read_text().replace(line, "") if file.exists() else ""
        file.write_text(line + others if on else others)


def login_shell(host: Host, on: bool, path: str = "/usr/bin/tcsh") -> None:
    """The accounts that accept the lab's key get another shell."""
    host.run(["test", "-x", path])
    old, new = ("/bin/bash", path) if on else (path, "/bin/bash")
    passwd = host.path("/etc/passwd")
    passwd.write_text(passwd.read_text().replace(f":{old}\n", f":{new}\n"))


def old_python(host: Host, on: bool) -> None:
    """As on EL8: `python3` is 3.6, and a newer one has its version in its name."""
    link = "/usr/local/bin/python3"
    host.run(["test", "-x", old := str(TOOLS / "py36/bin/python3.6")])
    host.run(["ln", "--symbolic", old, link] if on else ["rm", link])


def tmpfs(host: Host, on: bool, path: str, size: str = "16M") -> None:
    """An empty tmpfs of this size covers the path."""
    mount = ["mount", "--mkdir", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", path]
    host.run(mount if on else ["umount", "--lazy", path])


def small_disk(host: Host, on: bool, path: str, size: str = "16M") -> None:
    """An empty ext4 disk of this size covers the path."""
    if not on:
        host.run(["umount", "--lazy", path])
        return
    file = host.folder / f"disk-{uuid.uuid4().hex[:8]}.img"
    capture(["truncate", "--size", size, file])
    host.controller.run(["mkfs.ext4", "-q", "-m", "0", file])
    device = host.controller.run(["losetup", "--find", "--show", file]).stdout.strip()
    try:
        host.controller.run(["cp", "--archive", device, host.path(device)])
        host.run(["mount", "--mkdir", device, path])
    finally:
        host.controller.run(["losetup", "--detach", device])  # takes effect when the host lets go of it


_ALL: list[Callable[..., None]] = [partition, isolate, firewall, mtu, rate, tmpfs, small_disk]
_ALL += [docker_restart, docker_stopped, docker_disabled, slow_boot, password_only]
_ALL += [closed_port, login_prints, login_shell, old_python]
FAULTS = {fault.__name__.replace("_", "-"): fault for fault in _ALL}


def switch(host: Host, on: bool, name: str, arguments: list[str]) -> None:
    """Faults of the accelerators are passed on to the host's emulated hardware."""
    if name in FAULTS:
        try:
            inspect.signature(FAULTS[name]).bind(host, on, *arguments)
        except TypeError as error:
            raise LabError(f"The fault {name} cannot take these arguments: {error}.") from error
        FAULTS[name](host, on, *arguments)
    elif name in hardware.FAULTS:
        host.run(["/etc/lab/fault", "set" if on else "clear", name, *arguments])
    else:
        raise LabError(f"There is no fault {name}. Choose from: {', '.join([*FAULTS, *hardware.FAULTS])}.")
