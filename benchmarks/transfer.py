"""Copying weights between lab hosts, beside `tar | nc` and rsync over ssh."""

import shutil

from vllm_cluster.agent.transfer.crc import libdeflate

from .copiers import HOSTS, IN_MEMORY, ON_DISK, Copiers, two_hosts
from .figures import Figure, medians

MIB, GIB = 1 << 20, 1 << 30
RATE = "500mbit"


def measure(quick: bool) -> list[Figure]:
    rounds = 1 if quick else 3
    with two_hosts() as copiers:
        figures = [*_two_gib(copiers, 1 if quick else 5), *_small_files(copiers, rounds)]
        figures += [] if quick else _twenty_gib(copiers)
        return [*figures, _chain(copiers, rounds)]


def _two_gib(copiers: Copiers, rounds: int) -> list[Figure]:
    copiers.fill(IN_MEMORY, 8, 256 * MIB)
    ways = {
        "first": copiers.step,
        "with login": lambda: copiers.with_login,
        "later": lambda: copiers.step(first=False),
        "nc": copiers.tar_nc,
        "rsync": copiers.rsync,
        "tls": lambda: copiers.step(encrypt=True),
    }
    # A virtual machine is slow to hand out memory for the first time, and whoever came first would pay.
    copiers.tar_nc()
    seconds = medians(ways, rounds)
    common = f"8 files on tmpfs, CRC-32 by {'libdeflate' if libdeflate else 'zlib'}, median of {rounds}; "
    first = common + "both ends compute checksums; timed after the SSH logins"
    later = common + "the source remembers its checksums; timed after the SSH logins"
    whole = common + "the whole step, with Python's start and the SSH logins"
    return [
        _race("2 GiB, first copy, against tar | nc", seconds["first"], seconds["nc"], 2, first),
        _race("2 GiB, first copy, against rsync", seconds["first"], seconds["rsync"], 5, first),
        _race("2 GiB, later copy, against tar | nc", seconds["later"], seconds["nc"], 2, later),
        _race("2 GiB, later copy, against rsync", seconds["later"], seconds["rsync"], 5, later),
        _race("2 GiB, whole step, against tar | nc", seconds["with login"], seconds["nc"], None, whole),
        _race("2 GiB, encrypted, against rsync", seconds["tls"], seconds["rsync"], None, first),
        _memory("2 GiB", copiers),
    ]


def _small_files(copiers: Copiers, rounds: int) -> list[Figure]:
    copiers.fill(IN_MEMORY, 10_000, 4096)
    seconds = medians({"step": copiers.step, "nc": copiers.tar_nc, "rsync": copiers.rsync}, rounds)
    method = (
        f"4 KiB each on tmpfs, median of {rounds}; each is inspected as a shard; timed after the SSH logins"
    )
    return [
        _race("10,000 small files, against tar | nc", seconds["step"], seconds["nc"], None, method),
        _race("10,000 small files, against rsync", seconds["step"], seconds["rsync"], None, method),
        _memory("10,000 small files", copiers),
    ]


def _twenty_gib(copiers: Copiers) -> list[Figure]:
    name = "20 GiB, first copy, against tar | nc"
    if shutil.disk_usage(copiers.lab.directory).free < 44 * GIB:
        return [Figure(name, None, None, "none", None, "s", "not measured: it needs 44 GiB of free disk")]
    copiers.fill(ON_DISK, 8, 2560 * MIB)
    seconds = medians({"step": copiers.step, "nc": copiers.tar_nc}, 1)
    method = "8 files on the one disk that the lab's hosts share, where they skip fsync; one run"
    return [_race(name, seconds["step"], seconds["nc"], None, method), _memory("20 GiB", copiers)]


def _chain(copiers: Copiers, rounds: int) -> Figure:
    copiers.fill(IN_MEMORY, 8, 64 * MIB)
    for host in HOSTS:
        if host["name"] not in copiers.lab.hosts:
            copiers.lab.add_host(host["name"], host["address"], weights=False, image=False)
        copiers.lab.fault(host["name"], "rate", RATE)
    seconds = medians({"one": copiers.step, "seven": lambda: copiers.step(receivers=7)}, rounds)
    return Figure(
        "7 receivers, against 1",
        round(seconds["seven"], 2),
        round(seconds["one"], 2),
        "at most 1.5 times as long",
        seconds["seven"] <= 1.5 * seconds["one"],
        "s",
        f"512 MiB in 8 files, every link shaped to {RATE} by tbf, median of {rounds}",
    )


def _race(name: str, seconds: float, baseline: float, factor: int | None, method: str) -> Figure:
    target = f"at least {factor} times as fast" if factor else "none"
    met = baseline >= factor * seconds if factor else None
    return Figure(name, round(seconds, 2), round(baseline, 2), target, met, "s", method)


def _memory(case: str, copiers: Copiers) -> Figure:
    method = "the highest peak resident size of the agent, on either host"
    peak = copiers.peak_mib
    return Figure(f"{case}, memory", round(peak, 1), None, "under 100 MiB", peak < 100, "MiB", method)
