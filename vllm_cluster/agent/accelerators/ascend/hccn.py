"""An Ascend card's own network port, through hccn_tool. Its exit status says little, so the text decides."""

from __future__ import annotations

import re
import time
from pathlib import Path

from ...host.shell import NotUnderstood, as_root, run
from ...host.text import quoted, settings_in
from ...report import Refusal
from .tools import ask

CONFIG = "/etc/hccn.conf"
_ADDRESS = r"(\d+\.\d+\.\d+\.\d+)"
_BUSY = "hccn_tool is busy"
_BUSY_PAUSES = (0.1, 0.2, 0.5, 1, 2, 4)


def get(card: int, topic: str, *arguments: str) -> str:
    """The tool serves one caller at a time, so call it in turn."""
    return _patiently(["hccn_tool", "-i", str(card), f"-{topic}", "-g", *arguments])


def port_name(card: int) -> str:
    return f"npu{card}"


def read_config() -> dict[int, str]:
    """The installer closes the file to all but root. Refuses if sudo does not open it either."""
    try:
        return parse_config(Path(CONFIG).read_text(errors="replace"))
    except FileNotFoundError:
        return {}
    except PermissionError:
        return parse_config(run(as_root(["cat", CONFIG])).stdout)


def tls_command(card: int, enabled: bool) -> list[str]:
    return as_root(["hccn_tool", "-i", str(card), "-tls", "-s", "enable", str(int(enabled))])


def set_tls(card: int, enabled: bool) -> None:
    said = _patiently(tls_command(card, enabled), as_given=True)
    if parse_tls(get(card, "tls")) != enabled:
        raise Refusal(
            f"NPU {card} did not take its new TLS switch: {quoted(said)}. "
            "Turning it on needs certificates on the card: install them, or set fabric.tls to false."
        )


def parse_link(text: str) -> str:
    return _required(r"link status:\s*(\w+)", text, "link")


def parse_speed(text: str) -> float | None:
    """In Gbit/s. A port may say `Unknown!`."""
    found = re.search(r"Speed:\s*(\d+) Mb/s", text)
    return int(found[1]) / 1000 if found else None


def parse_health(text: str) -> str:
    return _required(r"net health status:\s*(\w[\w ]*\w)", text, "net_health")


def parse_ip(text: str) -> str | None:
    return None if "no ip was preset" in text else _required(rf"ipaddr:\s*{_ADDRESS}", text, "ip")


def parse_gateway(text: str) -> str | None:
    return None if "no gateway was preset" in text else _required(rf"gateway:\s*{_ADDRESS}", text, "gateway")


def parse_netdetect(text: str) -> str | None:
    address = _required(rf"netdetect addr(?:ess)?:\s*{_ADDRESS}", text, "netdetect")
    return None if address == "0.0.0.0" else address


def parse_lldp(text: str) -> str | None:
    """The switch port at the other end of the cable."""
    return _required(r"Ifname:\s*(\S+)", text, "lldp") if text.strip() else None


def parse_tls(text: str) -> bool:
    """A card without a certificate cannot use TLS."""
    return "No certificate found" not in text and _required(r"tls switch\[([01])\]", text, "tls") == "1"


def parse_ping(text: str) -> tuple[int, int]:
    """Packets sent and received."""
    counts = re.search(r"([1-9]\d*) packets transmitted, (\d+) received", text)
    if not counts:
        raise NotUnderstood("hccn_tool -ping -g", text)
    return int(counts.group(1)), int(counts.group(2))


def parse_config(text: str) -> dict[int, str]:
    """The address that hccn.conf gives each card."""
    entries = ((re.fullmatch(r"address_(\d+)", key), value) for key, value in settings_in(text).items())
    return {int(key.group(1)): value for key, value in entries if key}


def _required(pattern: str, text: str, topic: str) -> str:
    match = re.search(pattern, text)
    if not match:
        raise NotUnderstood(f"hccn_tool -{topic} -g", text)
    return match.group(1)


def _patiently(argv: list[str], as_given: bool = False) -> str:
    for pause in (0, *_BUSY_PAUSES):
        time.sleep(pause)
        text = (run(argv) if as_given else ask(argv)).text
        if _BUSY not in text:
            break
    return text
