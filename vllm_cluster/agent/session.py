"""Answers calls from the operator's machine: one JSON line in, one out, until the connection ends."""

from __future__ import annotations

import importlib
import json
import os
import select
import sys
import threading
import time
from typing import Any

from . import report

# Tells our lines from whatever the login shell prints.
MARK = "@vllm-cluster "

_write_lock = threading.Lock()
_silence_limit: float | None = None


def serve() -> None:
    report.send_progress_to(lambda text: _send({"progress": text}))
    _send({"result": {"time": time.time()}})
    while select.select([sys.stdin], [], [], _silence_limit)[0]:
        line = sys.stdin.buffer.readline()
        if not line:
            break
        _send(_answer(**json.loads(line)))
    # Listeners and locks end with the session, whatever their threads are doing.
    os._exit(0)


def end_after_silence(seconds: float | None) -> None:
    """For a session that holds something: its operator may lose power without closing the connection."""
    global _silence_limit
    _silence_limit = seconds


def _answer(function: str, parameters: dict[str, Any]) -> dict[str, Any]:
    module, _, name = function.partition(":")
    try:
        return {"result": getattr(importlib.import_module(f"{__package__}.{module}"), name)(**parameters)}
    except report.Refusal as refusal:
        return {"error": str(refusal)}
    except OSError as error:
        return {"error": f"{error}. Mend that on the host, then try again."}
    except Exception as error:
        import traceback

        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}:{place.lineno}"
        return {"error": f"the agent failed in {function} ({where}): {error!r}. Please report this."}


def _send(message: dict[str, Any]) -> None:
    with _write_lock:
        sys.stdout.write(f"\n{MARK}{json.dumps(message)}\n")
        sys.stdout.flush()
