"""Threads that end with their process, and one that never goes on."""

import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn


def hang() -> NoReturn:
    while True:
        time.sleep(3600)


def background(function: Callable[..., object], *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()
