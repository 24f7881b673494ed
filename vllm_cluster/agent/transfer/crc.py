"""CRC-32, by the host's libdeflate if it has one: that gives zlib's sums, several times as fast."""

from __future__ import annotations

import zlib
from typing import Callable

# Below this, a call through ctypes costs more than it saves.
_WORTH_A_CALL = 16 << 10


def _load_libdeflate() -> Callable[[memoryview, int], int] | None:
    try:
        import ctypes

        function = ctypes.CDLL("libdeflate.so.0").libdeflate_crc32
    except (ImportError, OSError, AttributeError):
        return None
    function.argtypes = [ctypes.c_uint32, ctypes.c_void_p, ctypes.c_size_t]
    function.restype = ctypes.c_uint32
    return lambda data, running: int(
        function(running, ctypes.byref(ctypes.c_char.from_buffer(data)), len(data))
    )


libdeflate = _load_libdeflate()


def crc32(data: memoryview, running: int) -> int:
    """`data` must be a view of a writable buffer."""
    return (
        libdeflate(data, running) if libdeflate and len(data) >= _WORTH_A_CALL else zlib.crc32(data, running)
    )
