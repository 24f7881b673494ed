"""The operator's machine: network and mount namespaces that hold the bridge, and have no route out."""

import contextlib
import ipaddress
import os
import signal
import subprocess
import sys
from pathlib import Path

from lab import disk
from lab.commands import Argv, Result, capture
from lab.errors import LabError
from lab.machine import cables, pidfile
from lab.paths import CHECKOUT, SYSTEM_PATH

# ssh finds ~/.ssh through /etc/passwd and not $HOME, hence the lab's own passwd. Docker's data lives in
# memory: overlay2 cannot sit on a host's overlay, and on a disk its syncs would slow every test.
PREPARE = f"""set -e
for file in passwd hosts resolv.conf; do mount --bind etc/$file /etc/$file; done
mount -t tmpfs -o size=2t tmpfs docker
ip link set lo up
ip link add {cables.BRIDGE} address 02:00:00:00:00:01 type bridge
ip link set {cables.BRIDGE} up
echo ready
"""
STAY = "exec sleep infinity"
# Standard input closes when the process that made the lab ends, however it ends.
FOLLOW_OWNER = 'cat >/dev/null; umount --lazy docker; exec "$0" -m lab down >/dev/null'


def subnet(address: str) -> ipaddress.IPv4Network:
    try:
        return ipaddress.IPv4Network(f"{address}/{cables.PREFIX}", strict=False)
    except ValueError as error:
        raise LabError(f"The lab cannot give a host the address {address}. Use an IPv4 address.") from error


class Controller:
    def __init__(self, lab_directory: Path) -> None:
        self.folder = lab_directory / "controller"
        self.home = self.folder / "home"
        self.ssh_dir = self.home / ".ssh"
        self.docker_data = self.folder / "docker"
        self._pidfile = self.folder / "pid"
        self._holder: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return pidfile.read(self._pidfile) is not None

    def start(self, detach: bool) -> None:
        self._write_files()
        script = PREPARE + (STAY if detach else FOLLOW_OWNER)
        with (self.folder / "console.log").open("w") as log:
            self._holder = subprocess.Popen(
                ["unshare", "--net", "--mount", "sh", "-c", script, sys.executable],
                cwd=self.folder,
                env={"PATH": SYSTEM_PATH, "PYTHONPATH": str(CHECKOUT), "LAB_DIR": str(self.folder.parent)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        assert self._holder.stdout
        with self._holder.stdout as output:
            if not output.readline():
                reason = (self.folder / "console.log").read_text()
                raise LabError(f"The lab cannot make its network on this machine: {reason}")
        pidfile.write(self._pidfile, self._holder.pid)

    def _write_files(self) -> None:
        self.ssh_dir.mkdir(parents=True, mode=0o700)
        self.docker_data.mkdir()
        disk.make_key(self.ssh_dir / "id_ed25519")
        (self.ssh_dir / "known_hosts").touch()
        others = [
            line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")
        ]
        disk.write(self.folder, "etc/passwd", "\n".join([f"root:x:0:0::{self.home}:/bin/sh", *others, ""]))
        disk.write(self.folder, "etc/hosts", f"127.0.0.1 localhost {os.uname().nodename}\n")
        disk.write(self.folder, "etc/resolv.conf", "nameserver 127.0.0.1\n")

    def enter(self, directory: Path = Path("/")) -> list[str]:
        """A command prefix. `nsenter --wd` gives a folder of the outer namespace, which Pulumi refuses."""
        pid = pidfile.read(self._pidfile)
        if pid is None:
            raise LabError(f"No lab is up in {self.folder.parent}. Run `python -m lab up STACK` first.")
        return [
            "/usr/bin/nsenter",
            f"--target={pid}",
            "--net",
            "--mount",
            "/usr/bin/env",
            "-C",
            str(directory),
        ]

    def run(self, argv: Argv, input: str | None = None, check: bool = True) -> Result:
        return capture(argv, prefix=self.enter(), input=input, check=check, env={"PATH": SYSTEM_PATH})

    def join_subnets(self, host_addresses: list[str]) -> None:
        """Take the first address in each of the hosts' subnets that no host has."""
        lines = [f"address flush dev {cables.BRIDGE} to {address}/32\n" for address in host_addresses]
        for network in dict.fromkeys(map(subnet, host_addresses)):
            free = next(address for address in map(str, network.hosts()) if address not in host_addresses)
            lines.append(f"address replace {free}/{cables.PREFIX} dev {cables.BRIDGE}\n")
        self.run(cables.IP_BATCH, input="".join(lines))

    def addresses(self) -> list[str]:
        words = self.run(["ip", "-4", "-brief", "address", "show", cables.BRIDGE]).stdout.split()
        return [word.partition("/")[0] for word in words if "/" in word]

    def stop(self) -> None:
        """End all that runs in the lab's network: commands may have left daemons or orphans there."""
        if holder := pidfile.read(self._pidfile):
            network = os.readlink(f"/proc/{holder}/ns/net")
            for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - {os.getpid()}:
                with contextlib.suppress(OSError):
                    if os.readlink(f"/proc/{pid}/ns/net") == network:
                        os.kill(pid, signal.SIGKILL)
        if self._holder:
            self._holder.kill()
            self._holder.wait()
            assert self._holder.stdin
            self._holder.stdin.close()
