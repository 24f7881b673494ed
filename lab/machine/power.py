"""A host's power supply: runs on the controller, boots the host, and boots it again when it reboots."""

import subprocess
import sys
from pathlib import Path

from . import cables, cgroups, pidfile, spec

REBOOT = 75  # the exit status by which hostfiles/init asks for another boot
NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--pid", "--cgroup"]


def run_once(folder: Path) -> int:
    host = spec.load(folder)
    argv = ["unshare", *NAMESPACES, "--fork", sys.executable, "-S", "-m", "machine.bootloader", str(folder)]
    with subprocess.Popen(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: cgroups.join(host["cgroups"]),
    ) as process:
        assert process.stdin and process.stdout
        pid = int(process.stdout.readline())
        pidfile.write(folder / "init.pid", pid)
        script = "".join(cables.plug(link, pid) for link in host["links"])
        subprocess.run(cables.IP_BATCH, input=script, text=True, check=True)
        print("plugged in", file=process.stdin, flush=True)
        status = process.wait()
    links = spec.load(folder)["links"]
    subprocess.run(cables.IP_BATCH_FORCED, input=cables.pull(links), text=True, capture_output=True)
    cgroups.remove(host["cgroups"])
    return status


if __name__ == "__main__":
    while run_once(Path(sys.argv[1])) == REBOOT:
        print("rebooting", flush=True)
