"""Copying weights between lab hosts, beside `tar | nc` and rsync over ssh."""

import shutil

from vllm_cluster.agent.transfer.crc import libdeflate
from vllm_cluster.agent.transfer.pieces import STREAMS

from .copiers import HOSTS, IN_MEMORY, ON_DISK, Copiers, two_hosts
from .figures import Figure, medians, ratio

MIB, GIB = 1 << 20, 1 << 30
DISK_GIB = 20
RATE = "500mbit"


def measure(quick: bool) -> list[Figure]:
    rounds = 1 if quick else 5
    with two_hosts() as copiers:
        figures = [*_two_gib(copiers, rounds), *_small_files(copiers, rounds)]
        return [*figures, *_on_disk(copiers, 1 if quick else DISK_GIB), _chain(copiers)]


def _two_gib(copiers: Copiers, rounds: int) -> list[Figure]:
    copiers.fill(IN_MEMORY, 8, 256 * MIB)
    # A virtual machine is slow to hand out memory for the first time, and whoever came first would pay.
    copiers.tar_nc()
    ways = {
        "first": copiers.step,
        "whole": lambda: copiers.with_login,
        "nc": copiers.tar_nc,
        "rsync": copiers.rsync,
    }
    seconds = medians(ways, rounds)
    later, encrypted = copiers.step(first=False), copiers.step(encrypt=True)
    common = f"8 files on tmpfs, CRC-32 by {'libdeflate' if libdeflate else 'zlib'}; "
    first = common + f"both ends compute checksums; timed after the SSH logins; median of {rounds}"
    whole = common + f"the whole step, with Python's start and the SSH logins; median of {rounds}"
    once = common + "timed after the SSH logins; one run"
    return [
        _race("2 GiB, first copy, against tar | nc", seconds["first"], seconds["nc"], 2.3, first),
        _race("2 GiB, first copy, against rsync", seconds["first"], seconds["rsync"], 5, first),
        _race("2 GiB, checksums known, against tar | nc", later, seconds["nc"], None, once),
        _race("2 GiB, whole step, against tar | nc", seconds["whole"], seconds["nc"], None, whole),
        _race("2 GiB, encrypted, against rsync", encrypted, seconds["rsync"], None, once),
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
        ratio("10,000 small files, against rsync", seconds["step"], seconds["rsync"], 1, method),
        _memory("10,000 small files", copiers),
    ]


def _on_disk(copiers: Copiers, gib: int) -> list[Figure]:
    case, needed = f"{gib} GiB on disk", 2 * gib + 4
    if shutil.disk_usage(copiers.lab.directory).free < needed * GIB:
        return [
            Figure(case, None, None, "none", None, "s", f"not measured: it needs {needed} GiB of free disk")
        ]
    # The disk's own rate is that of its better way, which a small trial finds.
    copiers.fill(ON_DISK, 8, GIB // 8)
    direct = copiers.disk_alone(direct=True) < copiers.disk_alone(direct=False)
    copiers.fill(ON_DISK, 8, gib * GIB // 8)
    ours, disk, nc = copiers.step(), copiers.disk_alone(direct), copiers.tar_nc()
    target = "at least 2 times as fast as tar | nc, or within 15% of the disk's own rate"
    met = nc >= 2 * ours or disk >= 0.85 * ours
    method = (
        "8 files, read from and written to the one disk; from an empty page cache until `sync` ends; one run"
    )
    way = "with direct I/O" if direct else "through the page cache"
    of_disk = f"{method}; the disk's rate is that of {STREAMS} local `dd`s, {way}"
    rate, disk_rate = (round(gib * GIB / MIB / seconds) for seconds in (ours, disk))
    return [
        Figure(f"{case}, against tar | nc", round(ours, 2), round(nc, 2), target, met, "s", method),
        Figure(f"{case}, against the disk's own rate", rate, disk_rate, target, met, "MiB/s", of_disk),
        _memory(case, copiers),
    ]


def _chain(copiers: Copiers) -> Figure:
    copiers.fill(IN_MEMORY, 8, 64 * MIB)
    for host in HOSTS:
        if host["name"] not in copiers.lab.hosts:
            copiers.lab.add_host(host["name"], host["address"], weights=False, image=False)
        copiers.lab.fault(host["name"], "rate", RATE)
    seconds = medians({"one": copiers.step, "seven": lambda: copiers.step(receivers=7)}, 1)
    return Figure(
        "7 receivers, against 1",
        round(seconds["seven"], 2),
        round(seconds["one"], 2),
        "at most 1.5 times as long",
        seconds["seven"] <= 1.5 * seconds["one"],
        "s",
        f"512 MiB in 8 files, every link shaped to {RATE} by tbf; one run, since the links set the time",
    )


def _race(name: str, seconds: float, baseline: float, factor: float | None, method: str) -> Figure:
    target = f"at least {factor} times as fast" if factor else "none"
    met = baseline >= factor * seconds if factor else None
    return Figure(name, round(seconds, 2), round(baseline, 2), target, met, "s", method)


def _memory(case: str, copiers: Copiers) -> Figure:
    method = "the highest peak resident size of the agent, on either host"
    peak = copiers.peak_mib
    return Figure(f"{case}, memory", round(peak, 1), None, "under 100 MiB", peak < 100, "MiB", method)
