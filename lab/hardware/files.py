"""Puts emulated programs into a host's or an image's file tree."""

import py_compile
from pathlib import Path

from lab.disk import write
from lab.paths import HOST_PYTHON, LAB

HOST_LIBRARY = "/etc/lab/lib"


def copy_emulators(root: Path, library: str, part: str) -> None:
    """Make `lab.<part>.emulated` importable from `library`, without the rest of the lab."""
    for package in ("lab", f"lab/{part}"):
        write(root, f"{library}/{package}/__init__.py", "")
    for source in sorted((LAB / part / "emulated").glob("*.py")):
        path = f"{library}/lab/{part}/emulated/{source.name}"
        file = write(root, path, source.read_text())
        # Compiled ahead, for users who cannot write there, and by hash because copies change file times.
        py_compile.compile(
            str(file),
            dfile=path,
            invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH,
        )


def launcher(library: str, module: str, function: str = "main") -> str:
    """A quick-starting script. LAB_ROOT moves the whole tree, for use outside a lab host."""
    return (
        f"#!{HOST_PYTHON} -S\n"
        "import os, sys\n"
        f"sys.path.insert(0, os.environ.get('LAB_ROOT', '') + {library!r})\n"
        f"from {module} import {function}\n"
        f"sys.exit({function}(sys.argv[1:]))\n"
    )
