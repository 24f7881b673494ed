"""A host's emulated state: small text files under /etc/lab, which its containers see too."""

import os

ROOT = os.environ.get("LAB_ROOT", "")


def path(name: str) -> str:
    """An absolute name is a file of the host; any other is a file of the state."""
    return ROOT + name if name.startswith("/") else f"{ROOT}/etc/lab/{name}"


def exists(name: str) -> bool:
    return os.path.exists(path(name))


def read(name: str, default: str = "") -> str:
    try:
        with open(path(name)) as file:
            return file.read().strip()
    except FileNotFoundError:
        return default


def write(name: str, text: str = "", mode: int = 0o644) -> None:
    os.makedirs(os.path.dirname(path(name)), exist_ok=True)
    # In place, because containers bind-mount single files.
    with open(path(name), "w") as file:
        file.write(text + "\n")
    os.chmod(path(name), mode)


def append(name: str, line: str) -> None:
    with open(path(name), "a") as file:
        file.write(line + "\n")


def remove(name: str) -> None:
    if os.path.lexists(path(name)):
        os.remove(path(name))


def fault(name: str, card: int | None = None) -> bool:
    return exists(f"faults/{name}" if card is None else f"faults/{name}.{card}")


def switch(name: str, on: bool, text: str = "") -> None:
    if on:
        write(name, text)
    else:
        remove(name)


def place(program: str, *folders: str) -> None:
    """Put one of the lab's programs on the host."""
    for folder in folders:
        write(f"{folder}/{program}", read(f"programs/{program}"), 0o755)


def script(name: str, body: str = "") -> None:
    write(name, f"#!/bin/sh\n{body}", 0o755)
