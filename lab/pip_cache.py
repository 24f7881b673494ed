"""Stands as `pip.py` in a test's project, and repeats what the real pip has said of the same packages.

Each Pulumi command asks pip for its version and its list of packages, which is a fifth of a short `up`.
Benchmarks do without this.
"""

import hashlib
import os
import subprocess
import sys
import sysconfig


def main() -> None:
    real = [sys.executable, "-I", "-m", "pip", *sys.argv[1:]]
    if sys.argv[1:2] not in (["list"], ["--version"]):
        os.execv(real[0], real)
    packages = sysconfig.get_path("purelib")
    key = repr([real, os.stat(packages).st_mtime_ns])
    # The project's file is a link to a copy that all labs of a test run share.
    path = f"{os.path.realpath(__file__)}.{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if not os.path.exists(path):
        with open(f"{path}.{os.getpid()}", "wb") as file:
            subprocess.run(real, stdout=file, check=True)
        os.replace(file.name, path)
    with open(path, "rb") as answer:
        sys.stdout.buffer.write(answer.read())


if __name__ == "__main__":
    main()
