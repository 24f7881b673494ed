"""Opens this node's cards, and fails on them where the real runtimes do."""

import os

from lab.hardware.emulated import cards, profiles, state
from lab.hardware.emulated import rdma as ports

from . import log
from .errors import EngineError
from .settings import PLATFORM

# vLLM measures a card after it has opened it, so even an idle one is not wholly free. The amount is a guess.
_RUNTIME_GIB = 0.5


def visible() -> list[int]:
    """The host's ids of the cards that this process may use, in logical order."""
    if PLATFORM == "ascend":
        mapped, chosen = cards.ascend_mapped(), os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
    else:
        mapped, chosen = cards.nvidia_mapped(default=""), os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return mapped
    usable = []
    for entry in chosen.split(","):
        if not entry.isdigit() or int(entry) >= len(mapped):
            break  # Both runtimes stop silently at the first invalid entry.
        usable.append(mapped[int(entry)])
    return usable


def take(count: int, utilization: float) -> list[int]:
    """Hold the first `count` visible cards until this process ends."""
    if PLATFORM == "cpu":
        return []
    _check_runtime()
    usable = visible()
    if len(usable) < count:
        raise EngineError(
            f"ValueError: World size ({count}) is larger than the number of available GPUs ({len(usable)}) "
            "in this node."
        )
    total = 60.96 if PLATFORM == "ascend" else 79.19
    for card in usable[:count]:
        is_ours = cards.hold(card)
        free = total - _RUNTIME_GIB if is_ours else 4.12
        if not is_ours or free < utilization * total:
            raise EngineError(
                f"ValueError: Free memory on device ({free:.2f}/{total} GiB) on startup is less than desired "
                f"GPU memory utilization ({utilization}, {utilization * total:.2f} GiB). Decrease GPU memory "
                "utilization or reduce GPU memory used by other processes."
            )
    return usable[:count]


def open_fabric(held: list[int]) -> list[str]:
    """Bring up the links to other hosts. Returns the TLS switches of the cards, which must all agree."""
    if PLATFORM == "nvidia":
        rdma = state.exists("/dev/infiniband") and not state.fault("rdma-down")
        network = "IB" if rdma and not state.fault("nccl-sockets") else "Socket"
        log.raw(f"{os.uname().nodename}:{os.getpid()}:{os.getpid()} [0] NCCL INFO Using network {network}")
        if network == "IB" and (error := ports.nccl_error(os.environ.get("NCCL_IB_HCA", ""))):
            raise EngineError(error)
    if PLATFORM != "ascend":
        return []
    if any(state.fault(name, card) for name in ("link-down", "no-ip") for card in held):
        raise EngineError("RuntimeError: Get_Socket_Timeout(EI0006): Getting socket times out.")
    return sorted({state.read(f"npu/{card}/tls") for card in held})


def _check_runtime() -> None:
    if PLATFORM == "nvidia":
        fits = state.read("fabric-manager-installed") == state.read("driver-running")
        if profiles.has_nvswitch() and not (fits and state.exists("units/nvidia-fabricmanager.active")):
            raise EngineError("RuntimeError: cudaGetDeviceCount(): Error 802: system not yet initialized")
        return
    missing = "ImportError: {}: cannot open shared object file: No such file or directory"
    if not os.environ.get("ASCEND_TOOLKIT_HOME"):
        raise EngineError(missing.format("libhccl.so"))
    if not state.exists("/usr/local/Ascend/driver/lib64/driver/libascend_hal.so"):
        raise EngineError(missing.format("libascend_hal.so"))
    if not all(state.exists(f"/dev/{node}") for node in ("davinci_manager", "devmm_svm", "hisi_hdc")):
        raise EngineError("RuntimeError: dcmi module initialize failed. ret is -8005")
