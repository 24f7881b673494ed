"""Runs the weights step beside the lab's hosts, and prints its time after login and the agents' memory.

With `--sync`, the time runs until all is on disk.
"""

import json
import os
import subprocess
import sys
import time

from vllm_cluster.contract.codec import from_json
from vllm_cluster.contract.weights import Host, Request
from vllm_cluster.remote import connect, ssh
from vllm_cluster.steps.weights import stage

PEAKS_KIB = "awk '/VmHWM/ {print $2}' $(grep -ls 'agent[.]session' /proc/*/cmdline | sed s/cmdline/status/)"


def main() -> None:
    request = from_json(Request, json.load(sys.stdin))
    with connect(request.hosts) as fleet:
        started = time.monotonic()
        stage(fleet, request)
        if "--sync" in sys.argv:
            os.sync()
        seconds = time.monotonic() - started
        peak = max(map(_peak_kib, request.hosts))
    print(json.dumps({"seconds": seconds, "mib": peak / 1024}))


def _peak_kib(host: Host) -> int:
    """Of the agent, whose session is still open."""
    argv = ssh.command(host.ssh, ["sh", "-c", PEAKS_KIB], log=os.devnull)
    return max(map(int, subprocess.run(argv, input=b"", stdout=subprocess.PIPE, check=True).stdout.split()))


if __name__ == "__main__":
    main()
