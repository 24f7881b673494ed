"""A running lab. All that it knows is in its directory, so another process can attach to it."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lab import faults, image, monitoring, project, provision
from lab.commands import Argv, Result, capture
from lab.controller import Controller
from lab.errors import LabError
from lab.host import Host
from lab.paths import REAL_MODEL
from lab.stack import Stack, router_images

MAX_HOSTS = 32
OWN_FILES = ["controller", "hosts", "project", "bin", "images", "standins", "pulumi-home"]


class Lab:
    real_model = REAL_MODEL

    def __init__(self, directory: Path) -> None:
        """Attach to the lab in `directory`. `Lab.up` makes one."""
        self.directory = directory.resolve()
        self.project = self.directory / "project"
        self.image_tar = self.directory / "images" / "image.tar"
        self.controller = Controller(self.directory)
        self.ssh_dir = self.controller.ssh_dir
        self.env = project.environment(self.directory, self.controller.home)
        self._record = self.directory / "lab.json"
        if not self._record.exists():
            raise LabError(f"No lab is up in {self.directory}. Run `python -m lab up STACK` first.")
        record = json.loads(self._record.read_text())
        self._stack = Stack(Path(record["file"]), record["config"])
        self.stack: str = self._stack.name
        self.engine: str = record["engine"]
        self.profiles = provision.Profiles(**record["profiles"])
        folders = sorted(file.parent for file in self.directory.glob("hosts/*/host.json"))
        self.hosts = {folder.name: Host(folder, self.controller) for folder in folders}
        self._processes: list[subprocess.Popen[Any]] = []

    @classmethod
    def up(
        cls,
        stack_file: Path | str,
        engine: str = "emulated",
        *,
        directory: Path,
        profiles: Collection[str] = (),
        driver: Mapping[str, str | None] | None = None,
        weights_on: Collection[str] | None = None,
        images_on: Collection[str] | None = None,
        pulumi: bool = True,
        detach: bool = False,
    ) -> "Lab":
        """Boot a stack's hosts. Unless detached, they go down when this process ends."""
        stack = Stack.read(stack_file)
        _claim(directory, stack, engine, provision.Profiles.choose(profiles, stack))
        lab = cls(directory)
        try:
            lab.controller.start(detach)
            project.copy(lab.project, stack)
            lab.build_image()
            orders = [
                provision.Order(
                    entry,
                    index,
                    driver=(driver or {}).get(entry["name"], stack.driver),
                    weights=weights_on is None or entry["name"] in weights_on,
                    images=lab._archives_for(entry)
                    if images_on is None or entry["name"] in images_on
                    else [],
                )
                for index, entry in enumerate(stack.hosts)
            ]
            with ThreadPoolExecutor() as pool:
                selection = pool.submit(lab._select_stack) if pulumi else None
                lab._make_hosts(orders)
                if selection:
                    selection.result()
        except BaseException:
            lab.down()
            raise
        return lab

    @property
    def tools(self) -> str:
        """Which Pulumi and plugins it was made with."""
        note = self.directory / "bin" / project.TOOLS_NOTE
        return note.read_text() if note.exists() else "made without Pulumi"

    def _select_stack(self) -> None:
        project.install_pulumi(self.directory)
        self.run(["pulumi", "stack", "select", "--create", self.stack], check=True)

    def _make_hosts(self, orders: list[provision.Order]) -> None:
        hosts = [self._create_host(order.entry) for order in orders]
        self.controller.join_subnets(self._addresses())
        with ThreadPoolExecutor(MAX_HOSTS) as pool:
            boots = [
                pool.submit(provision.install_and_boot, host, order, self._stack, self.engine, self.profiles)
                for host, order in zip(hosts, orders, strict=True)
            ]
        for boot in boots:
            boot.result()

    def _create_host(self, entry: dict[str, Any]) -> Host:
        name = str(entry["name"])
        if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII) or name in self.hosts:
            raise LabError(f"{name}: a lab host needs a name of its own, made of letters, digits and dashes.")
        if len(self.hosts) == MAX_HOSTS:
            raise LabError(f"{name}: the lab holds at most {MAX_HOSTS} hosts.")
        self._refuse_taken(name, entry["address"], entry.get("clusterAddress"))
        host = Host(self.directory / "hosts" / name, self.controller)
        host.create()
        self.hosts[name] = host
        provision.connect(host, entry)
        return host

    def _addresses(self) -> list[str]:
        return [address for host in self.hosts.values() for address in host.addresses]

    def _refuse_taken(self, name: str, *addresses: str | None) -> None:
        if taken := set(addresses) & set(self._addresses()):
            raise LabError(f"{name}: {taken.pop()} is in use in this lab. Choose another address.")

    def add_host(
        self, name: str, address: str, *, weights: bool = True, image: bool = True, **entry: Any
    ) -> None:
        """Boot one more host. `entry` takes a stack host's other keys, such as clusterAddress."""
        entry |= {"name": name, "address": address}
        archives = self._archives_for(entry) if image else []
        self._make_hosts([provision.Order(entry, len(self.hosts), self._stack.driver, weights, archives)])

    def add_address(self, host: str, address: str) -> None:
        self._refuse_taken(host, address)
        self.host(host).add_address(address)
        self.controller.join_subnets(self._addresses())

    def build_image(self, name: str | None = None, variant: str = "") -> Path:
        """An archive for `load_image`. Another `variant` gives another image id under the same name."""
        archive = self._archive(f"image{name or ''}{variant}")
        return image.build(archive, name or self._stack.image, self._stack.platform, self.engine, variant)

    def build_router_image(self, name: str, variant: str = "") -> Path:
        """As `build_image`, for HAProxy or keepalived."""
        return image.build_plain(self._archive(f"router{name}{variant}"), name, variant)

    def load_router_images(self, router: dict[str, Any]) -> None:
        """For a `router` section that the stack did not have at `up`."""
        for archive in map(self.build_router_image, router_images(router)):
            for host in router["hosts"]:
                self.load_image(host, archive)

    def load_monitoring_images(self, section: dict[str, Any]) -> None:
        """For a `monitoring` section that the stack did not have at `up`."""
        for archive in monitoring.build_images(self.image_tar.parent, section):
            self.load_image(section["host"], archive)

    def _archives_for(self, entry: dict[str, Any]) -> list[Path]:
        of_groups = map(self.build_image, self._stack.group_images(entry))
        of_routers = map(self.build_router_image, self._stack.router_images(entry))
        section = self._stack.monitoring_on(entry)
        of_monitoring = monitoring.build_images(self.image_tar.parent, section) if section else []
        return [self.image_tar, *of_groups, *of_routers, *of_monitoring]

    def _archive(self, name: str) -> Path:
        self.image_tar.parent.mkdir(exist_ok=True)
        return self.image_tar.with_name(re.sub(r"\W", "-", name) + ".tar")

    def load_image(self, host: str, archive: Path) -> None:
        provision.load_image(self.host(host), archive)

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            raise LabError(f"The lab has no host {name}. Its hosts are: {', '.join(self.hosts)}.")
        return self.hosts[name]

    def run(
        self,
        argv: Argv,
        check: bool = False,
        input: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = 600,
        cwd: Path | None = None,
    ) -> Result:
        """Run a command beside the hosts, in the project. `env` adds to the lab's environment."""
        options = {"input": input, "env": {**self.env, **(env or {})}, "timeout": timeout}
        prefix = self.controller.enter(cwd or self.project)
        return capture(argv, prefix=prefix, check=check, start_new_session=True, **options)

    def popen(
        self, argv: Argv, env: Mapping[str, str] | None = None, cwd: Path | None = None, **options: Any
    ) -> "subprocess.Popen[Any]":
        """As `run`, without waiting. The process ends with the lab at the latest."""
        command = [*self.controller.enter(cwd or self.project), *argv]
        self._processes.append(subprocess.Popen(command, env={**self.env, **(env or {})}, **options))
        return self._processes[-1]

    def on(
        self,
        host: str,
        command: Argv | str,
        check: bool = True,
        input: str | None = None,
        timeout: float = 600,
    ) -> Result:
        """Run an argv, or a shell line, as root on a host. It needs neither the network nor sshd."""
        return self.host(host).run(command, check=check, input=input, timeout=timeout)

    def path(self, host: str, path: str) -> Path:
        """A host's file as seen from outside, good until the host's next boot."""
        return self.host(host).path(path)

    def crash(self, host: str) -> None:
        self.host(host).crash()

    def boot(self, host: str) -> None:
        self.host(host).boot()

    def fault(self, host: str, name: str, *arguments: object) -> None:
        faults.switch(self.host(host), True, name, list(map(str, arguments)))

    def mend(self, host: str, name: str, *arguments: object) -> None:
        faults.switch(self.host(host), False, name, list(map(str, arguments)))

    def down(self) -> None:
        """End every process of the lab and remove its files."""
        with ThreadPoolExecutor(MAX_HOSTS) as pool:
            list(pool.map(Host.crash, self.hosts.values()))
        self.hosts.clear()
        self.controller.stop()
        for process in self._processes:
            process.kill()
            process.wait()
        for name in OWN_FILES:
            shutil.rmtree(self.directory / name, ignore_errors=True)
        self._record.unlink(missing_ok=True)

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.down()


def _claim(directory: Path, stack: Stack, engine: str, profiles: provision.Profiles) -> None:
    if os.geteuid():
        raise LabError("The lab makes namespaces and runs Docker daemons, so it needs root.")
    if engine not in ("real", "emulated") or (engine == "real" and stack.platform != "cpu"):
        raise LabError(
            f"There is no {engine} engine for the platform {stack.platform}. Use the emulated one."
        )
    if engine == "real" and not REAL_MODEL.is_dir():
        raise LabError("Real vLLM and its model are not installed. Run `make setup`.")
    if (directory / "lab.json").exists():
        if Controller(directory).running:
            raise LabError(f"A lab is up in {directory}. Run `python -m lab down`, or set LAB_DIR.")
        Lab(directory).down()
    if taken := [name for name in OWN_FILES if (directory / name).exists()]:
        raise LabError(f"{directory} holds {taken[0]}, which the lab would remove. Give it an empty folder.")
    directory.mkdir(parents=True, exist_ok=True)
    record = {"file": str(stack.file), "config": stack.config, "engine": engine, "profiles": vars(profiles)}
    (directory / "lab.json").write_text(json.dumps(record, default=str))
