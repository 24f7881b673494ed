"""Packs the agent as a zipapp."""

import functools
import hashlib
import io
import threading
import zipfile
from pathlib import Path

from .. import __version__

_PACKAGE = Path(__file__).parent.parent
PRELUDE = "".join(
    (_PACKAGE / f"agent/host/{name}.py").read_text() for name in ("newer_python", "quick_imports")
)
"""Comes first wherever a host's `python3` starts the agent."""
# zipimport opens the file again for each module, so it must be run by its own name, not through the link.
_MAIN = """\
import os, sys
sys.path[0] = sys.argv[0] = os.path.realpath(sys.path[0])
if sys.argv[1:2] == ["first-cause"]:
    from vllm_cluster.first_cause import main
    main(os.path.dirname(os.path.dirname(sys.argv[0])), sys.argv[2])
else:
    from vllm_cluster.agent.__main__ import main
    main()
"""
_PACKED = ("agent/**/*.py", "contract/**/*.py", "diagnosis/**/*.py", "diagnosis/**/*.json")
_packing = threading.Lock()


@functools.cache
def _files() -> dict[str, bytes]:
    sources = [_PACKAGE / "__init__.py", _PACKAGE / "first_cause.py"]
    sources += sorted(path for pattern in _PACKED for path in _PACKAGE.glob(pattern))
    files = {path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes() for path in sources}
    return files | {"__main__.py": (PRELUDE + _MAIN).encode()}


def zipapp() -> bytes:
    # Every host's thread asks at once, and the cache alone would let each of them pack it.
    with _packing:
        return _packed()


@functools.cache
def _packed() -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name, data in _files().items():
            packed.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return archive.getvalue()


def zipapp_name() -> str:
    """By the source, since compressed bytes differ between builds of zlib."""
    source = b"\0".join(name.encode() + data for name, data in _files().items())
    return f"agent-{__version__}-{hashlib.sha256(source).hexdigest()[:8]}.pyz"
