"""NVIDIA cards, as nvidia-smi shows them."""

from __future__ import annotations

import re
from typing import Sequence

from ....contract.cards import Card, Cards, Process
from ...host import memory
from ...host.shell import NotUnderstood, run
from ...host.text import quoted
from ...report import Refusal

_ECC = "ecc.errors.uncorrected.volatile.total"
_TEMPERATURE = "temperature.gpu"
_GPU_FIELDS = ("index", "uuid", "name", "driver_version", "memory.total", "memory.free", _ECC)
_PROCESS_FIELDS = ("gpu_uuid", "pid", "process_name")
_NO_MEMORY = ("[N/A]", "N/A", "[Not Supported]")


class Mismatch(Refusal):
    """The libraries were upgraded under the loaded kernel module."""


def read() -> Cards:
    rows = _query("gpu", _GPU_FIELDS)
    processes = _query("compute-apps", _PROCESS_FIELDS)
    return Cards(rows[0]["driver_version"], [device(row, processes) for row in rows])


def read_with_temperatures() -> tuple[list[Card], dict[int, float]]:
    """In one call, and so without the cards' processes."""
    rows = _query("gpu", (*_GPU_FIELDS, _TEMPERATURE))
    cards = [device(row) for row in rows]
    return cards, {int(row["index"]): int(row[_TEMPERATURE]) for row in rows if row[_TEMPERATURE].isdigit()}


def running_version() -> str:
    return _query("gpu", ("index", "driver_version"))[0]["driver_version"]


def parse_csv(text: str, fields: Sequence[str]) -> list[dict[str, str]]:
    if "Driver/library version mismatch" in text:
        raise Mismatch(
            f"nvidia-smi says {quoted(text)}: the driver's packages changed since the last boot. "
            "Reboot the host."
        )
    # Only the last field, a process's name, can hold a comma.
    rows = [line.split(", ", len(fields) - 1) for line in text.splitlines() if line.strip()]
    if any(len(row) != len(fields) for row in rows):
        raise NotUnderstood("nvidia-smi", text)
    return [dict(zip(fields, row)) for row in rows if row[0].split(" [")[0] != fields[0]]


def device(row: dict[str, str], processes: Sequence[dict[str, str]] = ()) -> Card:
    if not row["index"].isdigit():
        raise NotUnderstood("nvidia-smi", ", ".join(row.values()))
    unified = row["memory.total"] in _NO_MEMORY
    sizes = [row["memory.total"], row["memory.free"]]
    # A failing card prints its fault, such as [GPU requires reset], in place of a figure.
    faults = [] if unified else [size for size in sizes if not re.fullmatch(r"\d+( MiB)?", size)]
    if unified:
        host = memory.read()
        total, free = host["MemTotal"], host["MemAvailable"]
    else:
        total, free = (0 if faults else int(size.split()[0]) for size in sizes)
    errors = int(row[_ECC]) if row.get(_ECC, "").isdigit() else 0
    health = f"{errors} uncorrected ECC errors" if errors else "OK"
    holding = [
        Process(int(process["pid"]) if process["pid"].isdigit() else 0, process["process_name"])
        for process in processes
        if process["gpu_uuid"] == row.get("uuid")
    ]
    health = faults[0].strip("[]") if faults else health
    return Card(int(row["index"]), row["name"], health, total, free, holding, unified)


def read_fabric_states() -> set[str]:
    return set(fabric_states(run(["nvidia-smi", "-q"], 60).stdout))


def fabric_states(text: str) -> list[str]:
    """From `nvidia-smi -q`: whether each card has joined its NVSwitch fabric. Older cards say N/A."""
    states = re.findall(r"^\s*Fabric\s*\n\s*State\s*:\s*(.+?)\s*$", text, re.MULTILINE)
    return [state for state in states if state not in ("N/A", "Not Supported")]


def _query(subject: str, fields: Sequence[str]) -> list[dict[str, str]]:
    result = run(["nvidia-smi", f"--query-{subject}={','.join(fields)}", "--format=csv,noheader"])
    rows = parse_csv(result.stdout if result.ok else result.text, fields)
    if not result.ok:
        raise NotUnderstood("nvidia-smi", result.text)
    if subject == "gpu" and not rows:
        raise NotUnderstood("nvidia-smi", "")
    return rows
