"""`python -m vllm_cluster.steps 'NAME [ARGUMENT...] # comment'`, with the request as JSON on stdin."""

import atexit
import gc
import importlib
import json
import os
import signal
import sys
import threading
import time

from ..contract.codec import from_json
from ..remote import HostError
from . import failure_line


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A step is short, and most of its objects are modules, so looking for garbage only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    name, *arguments = sys.argv[1].partition("#")[0].split()
    step = importlib.import_module(f"{__package__}.{name}")
    stdin = sys.stdin.buffer.read()
    request = from_json(step.run.__annotations__["request"], json.loads(stdin))
    try:
        step.run(request, *arguments)
    except HostError as error:
        # The driver's request is itself a host. A folder has the cluster's name.
        folder = getattr(request, "hosts", [request])[0].folder
        failure_line.send(os.path.basename(folder), failure_line.sender(name, stdin), str(error))
        sys.exit(f"\n{error}")


def _end_with_parent(parent: int) -> None:
    """A step must not go on changing hosts after Pulumi was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


main()
