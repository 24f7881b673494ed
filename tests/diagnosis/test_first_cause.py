"""The agent's zip file diagnoses a run by itself, as it must in a container."""

import json
import subprocess
import sys

from vllm_cluster.agent.engine.logs import Log, run_begins
from vllm_cluster.agent.host.folder import Folder
from vllm_cluster.remote.bundle import zipapp


def test_each_run_has_its_own_cause(tmp_path):
    (agent := tmp_path / "agents/agent.pyz").parent.mkdir()
    agent.write_bytes(zipapp())
    log = Log(Folder(tmp_path))
    for run, line in (("1", "torch.OutOfMemoryError: CUDA out of memory."), ("2", "All is well")):
        log.note(run_begins(run))
        log.write(line)

    first, second = (
        subprocess.check_output([sys.executable, "-IS", agent, "first-cause", run]) for run in "12"
    )

    assert json.loads(first) == {"run": "1", "id": "cuda-out-of-memory", "secondary": False}
    assert second == b""
