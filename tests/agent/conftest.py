import os

import pytest


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Puts a shell script on the PATH, in place of a program. It runs in `tmp_path`."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\ncd '{tmp_path}'\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write
