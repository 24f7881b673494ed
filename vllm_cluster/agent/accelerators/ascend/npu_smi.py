"""Ascend cards, as npu-smi shows them."""

from __future__ import annotations

import re
from typing import NamedTuple

from ....contract.cards import Card, Cards, Process
from ....contract.checks import SuperNode
from ...host.shell import NotUnderstood
from .tools import ask

_BUS_ID = re.compile(r"[0-9A-Fa-f]{4}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d")
# The place that a server gives when it is in no super node.
_NO_SERVER = 0x3FF


class Board(NamedTuple):
    """The versions that run now, which differ from the installed ones until a reboot."""

    driver: str
    firmware: str


def read() -> Cards:
    return parse_info(ask(["npu-smi", "info"]).text)


def read_with_temperatures() -> tuple[list[Card], dict[int, float]]:
    text = ask(["npu-smi", "info"]).text
    cards = parse_info(text).devices
    # The cell holds the power, the temperature and the huge pages.
    found = (re.match(r"\S+\s+(\d+)\s", upper[2]) for upper in _device_rows(text)[::2])
    return cards, {card.id: int(degrees[1]) for card, degrees in zip(cards, found) if degrees}


def board(card: int) -> Board:
    return parse_board(ask(["npu-smi", "info", "-t", "board", "-i", str(card)]).text)


def is_shared(device: Card) -> bool:
    """Whether several unprivileged containers may use it."""
    return bool(re.search(r"Device-share Status\s*:\s*True", _of_chip(device, "device-share")))


def super_node(device: Card) -> SuperNode | None:
    """Only A3 servers have one."""
    return parse_super_node(_of_chip(device, "spod-info")) if device.name.startswith("Ascend910") else None


def parse_super_node(text: str) -> SuperNode | None:
    found = re.search(r"Super Pod ID\s*:\s*(\d+)\s+Server Index\s*:\s*(\d+)", text)
    return SuperNode(*map(int, found.groups())) if found and int(found.group(2)) != _NO_SERVER else None


def parse_info(text: str) -> Cards:
    """A device is one chip of a board, and has the number of its /dev/davinciN."""
    version = re.search(r"Version:\s*([\w.]+)", text)
    rows, process_table = _device_rows(text), text.partition("Process id")[2]
    try:
        devices = [_device(upper, lower) for upper, lower in zip(rows[::2], rows[1::2])]
        by_chip = {(device.board, device.chip): device for device in devices}
        for row in _rows(process_table):
            if row[0][:1].isdigit():
                card, chip = map(int, row[0].split())
                by_chip[card, chip].processes.append(Process(int(row[1]), row[2]))
    except (ValueError, LookupError):
        devices = []
    if not version or not devices or len(rows) % 2:
        raise NotUnderstood("npu-smi info", text)
    return Cards(version.group(1), devices)


def parse_board(text: str) -> Board:
    driver, firmware = (
        re.search(rf"{label} Version\s*:\s*(\S+)", text) for label in ("Software", "Firmware")
    )
    if not driver or not firmware:
        raise NotUnderstood("npu-smi info -t board", text)
    return Board(driver.group(1), firmware.group(1))


def _of_chip(device: Card, topic: str) -> str:
    return ask(["npu-smi", "info", "-t", topic, "-i", str(device.board), "-c", str(device.chip)]).text


def _device_rows(text: str) -> list[list[str]]:
    return [row for row in _rows(text.partition("Process id")[0]) if row[0][:1].isdigit()]


def _rows(table: str) -> list[list[str]]:
    lines = [line.strip() for line in table.splitlines()]
    return [[cell.strip() for cell in line[1:].split("|")] for line in lines if line.startswith("|")]


def _device(upper: list[str], lower: list[str]) -> Card:
    if not _BUS_ID.fullmatch(lower[1]):
        raise ValueError(lower[1])
    card, name = upper[0].split(maxsplit=1)
    chip, *device_id = map(int, lower[0].split())
    used, total = map(int, re.findall(r"(\d+)\s*/\s*(\d+)", lower[2])[-1])
    number = device_id[0] if device_id else int(card)
    return Card(number, name, upper[1], total, total - used, board=int(card), chip=chip)
