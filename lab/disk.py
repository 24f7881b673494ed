"""What a new host's disk holds: its init, accounts, SSH server and Docker settings."""

import json
import os
import shutil
from pathlib import Path

from lab.commands import capture
from lab.paths import HOST_PYTHON, LAB

# The host sees the machine's root file system, except for these.
EMPTY_FOLDERS = [
    "root",
    "home",
    "opt",
    "data",
    "models",
    "usr/local",
    "etc/ssh",
    "etc/docker",
    "etc/sudoers.d",
]
EMPTY_FOLDERS += ["etc/containerd", "etc/profile.d", "var/lib/containerd", "var/log"]
POWER_COMMANDS = ["shutdown", "reboot", "poweroff", "halt"]
PROGRAMS = {
    "init": ["usr/libexec/lab/init"],
    "adjust_container.py": ["usr/libexec/lab/adjust_container.py"],
    "runc": ["usr/local/sbin/runc"],
    "systemctl": ["usr/bin/systemctl"],
    "shutdown": [f"usr/sbin/{name}" for name in POWER_COMMANDS],
}
DOCKER = {"storage-driver": "overlay2", "iptables": False, "ip-masq": False, "log-level": "warn"}
CONTAINERD = 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n'
SSHD = """\
Include /etc/ssh/sshd_config.d/*.conf
HostKey /etc/ssh/ssh_host_ed25519_key
HostKey /etc/ssh/ssh_host_ecdsa_key
KexAlgorithms curve25519-sha256
KbdInteractiveAuthentication no
UsePAM no
PrintMotd no
Subsystem sftp internal-sftp
"""
FIRST_UID = 2001


def write(root: Path, path: str, text: str, mode: int = 0o644) -> Path:
    file = root / path.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)
    return file


def install(root: Path, name: str, address: str, public_key: str, ssh_user: str, ssh_port: int) -> None:
    for folder in EMPTY_FOLDERS:
        (root / folder).mkdir(parents=True)
        os.setxattr(root / folder, "trusted.overlay.opaque", b"y")
    (root / "usr/local/bin").mkdir()
    for source, targets in PROGRAMS.items():
        for target in targets:
            write(root, target, (LAB / "hostfiles" / source).read_text(), 0o755)
    (root / "usr/libexec/lab/python").symlink_to(HOST_PYTHON)
    write(root, "etc/hostname", f"{name}\n")
    write(root, "etc/hosts", f"127.0.0.1 localhost\n{address} {name}\n")
    write(root, "etc/resolv.conf", "nameserver 127.0.0.1\n")
    write(root, "etc/docker/daemon.json", json.dumps(DOCKER))
    write(root, "etc/containerd/config.toml", CONTAINERD)
    write(root, "etc/lab/units/docker.enabled", "")
    _install_sshd(root, ssh_port)
    _install_accounts(root, public_key, ssh_user)


def _install_sshd(root: Path, port: int) -> None:
    write(root, "etc/ssh/sshd_config", "".join(f"Port {number}\n" for number in {22, port}) + SSHD)
    (root / "etc/ssh/sshd_config.d").mkdir()
    for kind in ("ed25519", "ecdsa"):
        make_key(root / f"etc/ssh/ssh_host_{kind}_key", kind)


def make_key(file: Path, kind: str = "ed25519") -> None:
    capture(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "lab", "-f", file])


def _entries(file: str, without: list[str]) -> list[str]:
    return [line for line in Path(file).read_text().splitlines() if line.split(":")[0] not in without]


def _install_accounts(root: Path, public_key: str, ssh_user: str) -> None:
    """`ops` has Docker but no sudo. `admin`, and any other user that the stack names, have both."""
    names = [name for name in dict.fromkeys(["ops", "admin", ssh_user]) if name != "root"]
    users = {name: FIRST_UID + index for index, name in enumerate(names)}
    passwd = ["root:x:0:0:root:/root:/bin/bash", *_entries("/etc/passwd", ["root", *names])]
    passwd += [f"{name}:x:{uid}:{uid}::/home/{name}:/bin/bash" for name, uid in users.items()]
    groups = [*_entries("/etc/group", ["docker", *names]), f"docker:x:{FIRST_UID - 1}:{','.join(names)}"]
    groups += [f"{name}:x:{uid}:" for name, uid in users.items()]
    write(root, "etc/passwd", "\n".join(passwd) + "\n")
    write(root, "etc/group", "\n".join(groups) + "\n")
    write(root, "etc/shadow", "".join(f"{line.split(':')[0]}:*:20000::::::\n" for line in passwd), 0o600)
    sudoers = "".join(f"{name} ALL=(ALL) NOPASSWD: ALL\n" for name in names if name != "ops")
    write(root, "etc/sudoers.d/lab", sudoers, 0o440)
    for home, uid in [("root", 0), *((f"home/{name}", uid) for name, uid in users.items())]:
        keys = write(root, f"{home}/.ssh/authorized_keys", public_key, 0o600)
        for path in (keys, keys.parent, root / home):
            shutil.chown(path, uid, uid)
        keys.parent.chmod(0o700)
    (root / "root").chmod(0o700)
