"""Runs the weights step beside the lab's hosts, and prints its time after login and the agents' memory."""

import json
import sys
import time

from vllm_cluster.remote import connect
from vllm_cluster.steps.weights import stage

PEAK_KIB = ["sh", "-c", "awk '/VmHWM/ {print $2}' /proc/$PPID/status"]


def main() -> None:
    request = json.load(sys.stdin)
    with connect(request["hosts"]) as fleet:
        started = time.monotonic()
        stage(fleet, request)
        seconds = time.monotonic() - started
        peaks = fleet.each(lambda host: int(host.call("shell:run", argv=PEAK_KIB)[1]))
    print(json.dumps({"seconds": seconds, "mib": max(peaks.values()) / 1024}))


if __name__ == "__main__":
    main()
