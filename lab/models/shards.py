"""Files in the safetensors format."""

import json
import struct
from collections.abc import Iterable
from pathlib import Path


def write_shard(
    path: Path, size: int, content: Iterable[bytes], tensor: str = "w", dtype: str = "U8"
) -> None:
    """One tensor of `size` bytes. What `content` does not fill is a hole."""
    entry = {
        "dtype": dtype,
        "shape": [size // {"BF16": 2, "F32": 4}.get(dtype, 1)],
        "data_offsets": [0, size],
    }
    header = json.dumps({"__metadata__": {"format": "pt"}, tensor: entry}).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as shard:
        start = shard.write(struct.pack("<Q", len(header)) + header)
        shard.writelines(content)
        shard.truncate(start + size)
