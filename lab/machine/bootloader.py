"""PID 1 of a host's fresh namespaces: sets up its network and file systems, then becomes its init."""

import ctypes
import os
import shutil
import socket
import stat
import subprocess
import sys
from pathlib import Path

from . import cables, cgroups, spec

READ_ONLY, REMOUNT, BIND, RECURSIVE, SHARED = 1, 32, 4096, 16384, 1 << 20
DETACH = 2
DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0)}
DEVICE_LINKS = {
    "ptmx": "pts/ptmx",
    "fd": "/proc/self/fd",
    "stdin": "fd/0",
    "stdout": "fd/1",
    "stderr": "fd/2",
}
libc = ctypes.CDLL(None, use_errno=True)


def mount(kind: str, target: str, options: str = "", source: str | None = None, flags: int = 0) -> None:
    if not os.path.exists(target):
        os.makedirs(target)
    if libc.mount((source or kind).encode(), target.encode(), kind.encode(), flags, options.encode()):
        raise OSError(ctypes.get_errno(), f"cannot mount {source or kind}", target)


def bind(source: str, target: str) -> None:
    mount("none", target, source=source, flags=BIND)


def mount_disk(folder: Path) -> None:
    """A copy-on-write view of the machine's root: what the host writes stays in its own folder."""
    shutil.rmtree(folder / "work", ignore_errors=True)
    (folder / "work").mkdir()
    os.chdir(folder)
    layers = "lowerdir=/,upperdir=disk,workdir=work"
    try:
        mount("overlay", "root", f"{layers},volatile")  # or each power-off syncs the machine's whole disk
    except OSError:
        mount("overlay", "root", layers)
    os.chdir("root")


def mount_devices() -> None:
    mount("tmpfs", "dev", "mode=755")
    for name, numbers in DEVICES.items():
        os.mknod(f"dev/{name}", stat.S_IFCHR, os.makedev(*numbers))
        os.chmod(f"dev/{name}", 0o666)
    for name, target in DEVICE_LINKS.items():
        os.symlink(target, f"dev/{name}")
    mount("devpts", "dev/pts", "newinstance,ptmxmode=666")
    mount("tmpfs", "dev/shm", "size=512g")  # a server's size; it takes memory only as it fills
    mount("mqueue", "dev/mqueue")


def mount_cgroups(groups: cgroups.Groups) -> None:
    root = Path("sys/fs/cgroup")
    if cgroups.UNIFIED in groups:
        mount("cgroup2", str(root))
        cgroups.join({cgroups.UNIFIED: str(root / "init")})  # a v2 group with children holds no process
        return
    mount("tmpfs", str(root), "mode=755")
    for names in groups:
        mount("cgroup", str(root / cgroups.folder_of(names)), names)
        for name in set(names.split(",")) - {names}:
            (root / name).symlink_to(names)


def mount_system(host: spec.Spec) -> None:
    mount("proc", "proc")
    mount("sysfs", "sys")
    mount("tmpfs", "run", "mode=755")
    mount("tmpfs", "tmp")
    mount_devices()
    mount_cgroups(host["cgroups"])
    bind(host["docker_data"], "var/lib/docker")
    bind(host["checkout"], f".{host['checkout']}")
    mount("none", f".{host['checkout']}", flags=BIND | REMOUNT | READ_ONLY)
    Path("run/lab").mkdir()
    Path("run/lab/boot_id").write_text(Path("proc/sys/kernel/random/uuid").read_text())
    bind("run/lab/boot_id", "proc/sys/kernel/random/boot_id")


def start_network(host: spec.Spec) -> None:
    print(os.readlink("/proc/self"), flush=True)  # still the machine's /proc, so the id as seen from outside
    if not sys.stdin.readline():
        sys.exit("the power went off during the boot")
    socket.sethostname(host["name"])
    # All of a host's links share one bridge, and each must answer for its own addresses only.
    Path("/proc/sys/net/ipv4/conf/all/arp_ignore").write_text("1")
    script = "link set lo up\n" + "".join(map(cables.configure, host["links"]))
    subprocess.run(cables.IP_BATCH, input=script, text=True, check=True)


def boot(folder: Path) -> None:
    host = spec.load(folder)
    start_network(host)
    mount_disk(folder)
    mount_system(host)
    subprocess.run(["pivot_root", ".", "."], check=True)
    if libc.umount2(b".", DETACH):
        raise OSError(ctypes.get_errno(), "cannot detach the machine's root")
    os.chdir("/")
    mount("none", "/", flags=RECURSIVE | SHARED)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    environment = {"PATH": os.environ["PATH"], "HOME": "/root", "LANG": "C.UTF-8"}
    os.execve("/usr/bin/tini", ["tini", "--", "/usr/libexec/lab/init"], environment)


if __name__ == "__main__":
    boot(Path(sys.argv[1]))
