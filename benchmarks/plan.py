"""`vllm-cluster plan` of the largest stack, beside one of 100 hosts. It needs no lab, and dials nothing."""

import subprocess
import sys
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory

from lab.configs import write_stack
from vllm_cluster.spec.limits import MAX_HOSTS

from .figures import Figure, medians, ratio
from .rig import timed

_FEW, _IN_A_GROUP = 100, 4
# Unlike a documentation address, these are looked up in OpenSSH's configuration, as a user's are.
_FIRST_ADDRESS = ip_address("127.1.0.1")
_CASES = {"one group": (False, []), "one group, --json": (False, ["--json"])}
_CASES |= {"groups of 4": (True, []), "groups of 4, --json": (True, ["--json"])}


def measure(quick: bool) -> list[Figure]:
    rounds, figures = 1 if quick else 3, []
    method = f"the whole command, with Python's start and an `ssh -G` for each host; median of {rounds}"
    with TemporaryDirectory(prefix="benchmark-") as folder:
        for case, (in_groups, flags) in _CASES.items():
            few, many = (
                write_stack(Path(folder), f"of{n}", _config(n, in_groups)) for n in (_FEW, MAX_HOSTS)
            )
            seconds = medians(
                {"few": partial(_plan, few, flags), "many": partial(_plan, many, flags)}, rounds
            )
            name = f"plan of {MAX_HOSTS:,} hosts, against {_FEW}: {case}"
            figures.append(ratio(name, seconds["many"], seconds["few"], 12, method))
    return figures


def _config(count: int, in_groups: bool) -> dict[str, object]:
    names = [f"host{index}" for index in range(count)]
    config: dict[str, object] = {
        "platform": "nvidia",
        "hosts": [{"name": name, "address": str(_FIRST_ADDRESS + index)} for index, name in enumerate(names)],
        "container": {"image": "vllm/vllm-openai:v0.18.0"},
        "model": {"path": "/data/model"},
        "serve": {"parallel": {"tensor": 8, "data": _IN_A_GROUP if in_groups else count}},
    }
    groups = {f"group{at}": {"hosts": names[at : at + _IN_A_GROUP]} for at in range(0, count, _IN_A_GROUP)}
    return config | ({"groups": groups, "router": {"hosts": names[:1], "port": 8080}} if in_groups else {})


def _plan(stack: Path, flags: list[str]) -> float:
    argv = [sys.executable, "-m", "vllm_cluster", "plan", str(stack), *flags]
    return timed(lambda: subprocess.run(argv, capture_output=True, check=True))
