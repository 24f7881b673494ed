"""Ways to copy a folder from the first lab host to others. Each returns the seconds that it took.

On disk, each starts with the source out of the page cache, and ends with `sync`, since lab hosts skip fsync.
"""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lab import Lab, LabError
from lab.configs import plan_of, write_stack
from lab.models import write_shard
from vllm_cluster.agent.transfer.pieces import STREAMS
from vllm_cluster.contract.codec import dumps
from vllm_cluster.plan.requests.weights import request

from .rig import timed

HOSTS = [{"name": f"host{index}", "address": f"192.0.2.{11 + index}"} for index in range(8)]
SOURCE, RECEIVER, RECEIVER_ADDRESS = HOSTS[0]["name"], HOSTS[1]["name"], HOSTS[1]["address"]
IN_MEMORY, ON_DISK = "/tmp/model", "/data/model"
_NC_PORT = 9000


def _config(path: str, receivers: int, encrypt: bool = False) -> dict[str, object]:
    return {
        "platform": "cpu",
        "ssh": {"user": "root"},
        "hosts": HOSTS[: receivers + 1],
        "container": {"image": "unused"},
        "model": {"path": path, "encrypt": encrypt},
        "serve": {"parallel": {"data": receivers + 1}},
    }


class Copiers:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.path = IN_MEMORY
        self.peak_mib = 0.0
        self.with_login = 0.0
        """The seconds of the latest `step`, from the start of its process."""
        shutil.copy(lab.ssh_dir / "id_ed25519", lab.path(SOURCE, "/root/.ssh/id_ed25519"))

    def fill(self, path: str, files: int, size: int) -> None:
        """Make the source a model of that many shards, with random content."""
        self.clear(*self.lab.hosts)
        self.path, self.peak_mib = path, 0
        folder = self.lab.path(SOURCE, path)
        folder.mkdir()
        (folder / "config.json").write_text("{}")
        block = os.urandom(min(size, 16 << 20))
        for index in range(files):
            write_shard(folder / f"part{index}.safetensors", size, [block] * (size // len(block)))

    def clear(self, *hosts: str) -> None:
        for host in hosts:
            shutil.rmtree(self.lab.path(host, self.path), ignore_errors=True)

    def step(self, receivers: int = 1, first: bool = True, encrypt: bool = False) -> float:
        """Unless it is the `first` copy, the source remembers its checksums from the one before."""
        plan = plan_of(_config(self.path, receivers, encrypt))
        for node in plan.nodes:
            if first:
                shutil.rmtree(self.lab.path(node.name, node.folder), ignore_errors=True)
            self.lab.path(node.name, node.folder).mkdir(parents=True, exist_ok=True)
        argv = ["python", str(Path(__file__).with_name("timed_weights.py"))]
        argv += ["--sync"] if self.path == ON_DISK else []
        with self._copy([node.name for node in plan.nodes[1:]]) as started:
            done = self.lab.run(argv, input=dumps(request(plan)), env={"PYTHONPATH": "."}, check=True)
            self.with_login = time.monotonic() - started
        result = json.loads(done.stdout)
        self.peak_mib = max(self.peak_mib, result["mib"])
        return float(result["seconds"])

    def tar_nc(self) -> float:
        listen = f"mkdir {self.path} && nc -dl {_NC_PORT} | tar -x -C {self.path}"
        with (
            self._copy([RECEIVER]),
            subprocess.Popen([*self.lab.host(RECEIVER).enter(), "sh", "-c", listen]) as nc,
        ):
            while nc.poll() is None and not self.lab.on(RECEIVER, f"ss -Hltn sport {_NC_PORT}").stdout:
                time.sleep(0.02)
            started = time.monotonic()
            self.lab.on(SOURCE, f"tar -c -C {self.path} . | nc -N {RECEIVER_ADDRESS} {_NC_PORT}")
            nc.wait()
            return self._since(started)

    def rsync(self) -> float:
        """Less the time of one login, since ours starts after its logins too."""
        ssh = "ssh -o StrictHostKeyChecking=accept-new"
        login = timed(lambda: self.lab.on(SOURCE, f"{ssh} {RECEIVER_ADDRESS} true"))
        with self._copy([RECEIVER]) as started:
            self.lab.on(
                SOURCE, ["rsync", "-a", "-e", ssh, f"{self.path}/", f"{RECEIVER_ADDRESS}:{self.path}/"]
            )
            return self._since(started) - login

    def disk_alone(self, direct: bool) -> float:
        """`dd` copies the same files, with no network and no checksum. `direct` skips the page cache."""
        source, target = self.lab.path(SOURCE, self.path), self.lab.path(RECEIVER, self.path)
        options = ["bs=4M", "status=none", *(["iflag=direct", "oflag=direct"] if direct else [])]

        def copy(file: Path) -> None:
            subprocess.run(["dd", f"if={file}", f"of={target / file.name}", *options], check=True)

        with self._copy([RECEIVER]) as started, ThreadPoolExecutor(STREAMS) as pool:
            target.mkdir()
            list(pool.map(copy, source.iterdir()))
            return self._since(started)

    def _since(self, started: float) -> float:
        if self.path == ON_DISK:
            os.sync()
        return time.monotonic() - started

    def _empty_the_cache(self) -> None:
        os.sync()
        for file in self.lab.path(SOURCE, self.path).iterdir():
            with file.open("rb") as opened:
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    @contextmanager
    def _copy(self, receivers: list[str]) -> Iterator[float]:
        """Empties the receivers, yields the time, and afterwards checks that the copy was made."""
        self.clear(*receivers)
        if self.path == ON_DISK:
            self._empty_the_cache()
        yield time.monotonic()
        for host in receivers:
            if self._sizes(host) != self._sizes(SOURCE):
                raise LabError(f"The copy to {host} is not whole.")

    def _sizes(self, host: str) -> dict[str, int]:
        return {file.name: file.stat().st_size for file in self.lab.path(host, self.path).iterdir()}


@contextmanager
def two_hosts() -> Iterator[Copiers]:
    with TemporaryDirectory(prefix="benchmark-") as folder:
        stack = write_stack(Path(folder), "benchmark", _config(IN_MEMORY, 1))
        with Lab.up(stack, directory=Path(folder, "lab"), weights_on=[], images_on=[], pulumi=False) as lab:
            yield Copiers(lab)
