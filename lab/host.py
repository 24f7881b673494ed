"""One lab host, seen from outside: its power, its links, its files and commands on it."""

import ipaddress
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from lab.commands import Argv, Result, capture
from lab.controller import Controller, subnet
from lab.errors import LabError
from lab.machine import cables, cgroups, pidfile, spec
from lab.machine.power import NAMESPACES
from lab.paths import CHECKOUT, LAB, SYSTEM_PATH

BOOT_SECONDS = 120
ENVIRONMENT = {"PATH": SYSTEM_PATH, "HOME": "/root", "LANG": "C.UTF-8"}


class Host:
    def __init__(self, folder: Path, controller: Controller) -> None:
        self.name = folder.name
        self.folder = folder
        self.disk = folder / "disk"
        self.controller = controller
        self._power: subprocess.Popen[bytes] | None = None

    def create(self) -> None:
        self.disk.mkdir(parents=True)
        description = spec.Spec(
            name=self.name,
            links=[],
            cgroups=cgroups.below_own(f"lab-{uuid.uuid4().hex[:12]}"),
            docker_data=str(self.controller.docker_data / self.name),
            checkout=str(CHECKOUT),
        )
        spec.save(self.folder, description)
        self.controller.run(["mkdir", description["docker_data"]])

    @property
    def links(self) -> list[spec.Link]:
        return spec.load(self.folder)["links"]

    @property
    def addresses(self) -> list[str]:
        return [address for link in self.links for address in link["addresses"]]

    @property
    def cgroup_version(self) -> int:
        return 2 if cgroups.UNIFIED in spec.load(self.folder)["cgroups"] else 1

    @property
    def pid(self) -> int | None:
        """Its init's id. Until the boot has switched roots, that process still sees the machine's files."""
        pid = pidfile.read(self.folder / "init.pid")
        return pid if pid and Path(f"/proc/{pid}/root/run/lab/boot_id").exists() else None

    def add_address(self, address: str, interface: str | None = None) -> None:
        """An address in a new subnet gets a link of its own."""
        description = spec.load(self.folder)
        links = description["links"]
        network = subnet(address)
        link = next((link for link in links if subnet(link["addresses"][0]) == network), None)
        is_new = link is None
        if link is None:
            octets = ipaddress.IPv4Address(address).packed
            mac = f"02:01:{octets.hex(':')}"
            link = spec.Link(name=f"eth{len(links)}", port=f"v{octets.hex()}", mac=mac, addresses=[])
            links.append(link)
        link["name"] = interface or link["name"]
        link["addresses"] = list(dict.fromkeys([*link["addresses"], address]))
        spec.save(self.folder, description)
        if pid := self.pid:
            if is_new:
                self.controller.run(cables.IP_BATCH, input=cables.plug(link, pid))
            self.run(cables.IP_BATCH, input=cables.configure(link))

    def boot(self) -> None:
        """Power on unless it is on, and wait until its services are up."""
        if not pidfile.read(self.folder / "power.pid"):
            with (self.folder / "console.log").open("a") as console:
                self._power = subprocess.Popen(
                    [*self.controller.enter(), sys.executable, "-S", "-m", "machine.power", self.folder],
                    env={"PATH": SYSTEM_PATH, "PYTHONPATH": str(LAB)},
                    stdin=subprocess.DEVNULL,
                    stdout=console,
                    stderr=console,
                    start_new_session=True,
                )
            pidfile.write(self.folder / "power.pid", self._power.pid)
        deadline = time.monotonic() + BOOT_SECONDS
        while not (self.pid and self.path("/run/lab/up").exists()):
            if time.monotonic() > deadline or not pidfile.read(self.folder / "power.pid"):
                log = (self.folder / "console.log").read_text()[-3000:]
                raise LabError(f"{self.name} did not boot. The end of its console:\n{log}")
            time.sleep(0.03)

    def crash(self) -> None:
        """A power cut. The cables go first, or peers would get a polite end to their connections."""
        pidfile.kill(self.folder / "power.pid")
        if self.controller.running:
            self.controller.run(cables.IP_BATCH_FORCED, input=cables.pull(self.links), check=False)
        pidfile.kill(self.folder / "init.pid")
        cgroups.remove(spec.load(self.folder)["cgroups"])
        if self._power:
            self._power.wait()

    def enter(self) -> list[str]:
        if not (pid := self.pid):
            raise LabError(f"{self.name} is off. Boot it first.")
        return ["/usr/bin/nsenter", f"--target={pid}", *NAMESPACES]

    def run(self, command: Argv | str, **options: Any) -> Result:
        argv = ["sh", "-c", command] if isinstance(command, str) else command
        options.setdefault("timeout", BOOT_SECONDS)
        return capture(argv, prefix=self.enter(), env=ENVIRONMENT, **options)

    def path(self, path: str) -> Path:
        """While the host is off, only the files that it wrote itself are there."""
        root = Path(f"/proc/{pid}/root") if (pid := self.pid) else self.disk
        return root / path.lstrip("/")
