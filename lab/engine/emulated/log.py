"""Log lines and deaths in vLLM's format."""

import os
import time
from typing import NoReturn

process = "APIServer"


def raw(text: str) -> None:
    os.write(1, (text + "\n").encode())


def info(source: str, text: str, level: str = "INFO") -> None:
    prefix = f"({process} pid={os.getpid()}) {level} {time.strftime('%m-%d %H:%M:%S')} [{source}] "
    raw("\n".join(prefix + line for line in text.splitlines()))


def traceback(error: str) -> None:
    frame = '  File "/opt/engine/vllm/v1/engine/core.py", line 1090, in run_engine_core'
    info("core.py:1100", f"Traceback (most recent call last):\n{frame}\n{error}", "ERROR")


def die(error: str) -> NoReturn:
    """A fatal error of a serving engine, after which real vLLM exits 0."""
    traceback(error)
    info(
        "async_llm.py:708",
        "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue. "
        "See stack trace (above) for the root cause.",
        "ERROR",
    )
    raw("INFO:     Shutting down")
    os._exit(0)
