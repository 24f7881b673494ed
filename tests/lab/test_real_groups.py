"""Real vLLM behind real HAProxy: two replicas with an adapter, an embedder and a reranker."""

import json
import subprocess
from pathlib import Path

import pytest

from lab.configs import stack_config
from lab.deployment import eventually
from lab.models import install_adapter

pytestmark = [pytest.mark.lab, pytest.mark.real, pytest.mark.long]

CLIENT = ["python", str(Path(__file__).with_name("openai_client.py"))]
KEY = "sk-real-0123456789"
SMOL_HIDDEN_SIZE = 576
REPLICAS = {"cluster": "head", "second": "worker"}


def pooling_group(host, folder, name, task):
    serve = stack_config()["serve"]
    args = {flag: serve["args"][flag] for flag in ("dtype", "enforce-eager", "gpu-memory-utilization")}
    return {
        "hosts": [host],
        "model": {"path": f"/models/{folder}", "name": name, "task": task},
        "serve": {"port": 8001, "args": args, "env": serve["env"]},
    }


CONFIG = stack_config(
    model={"adapters": {"tuned": "/lora/tuned"}},
    # vLLM compiles a kernel for logprobs, and the lab's images have no C headers.
    serve={"parallel": None, "timeouts": {"drain": 300}, "env": {"TORCHDYNAMO_DISABLE": 1}},
    groups={name: {"hosts": [host]} for name, host in REPLICAS.items()}
    | {
        "embed": pooling_group("head", "all-MiniLM-L6-v2", "embedder", "embed"),
        "rerank": pooling_group("worker", "ms-marco-MiniLM-L6-v2", "reranker", "rerank"),
    },
    router={"hosts": ["head"]},
)


def similarity(one, other):
    return sum(a * b for a, b in zip(one, other, strict=True))


def test_four_groups_answer_at_one_url_and_the_replicas_roll_without_a_failure(deploy, tmp_path):
    cluster = deploy(CONFIG, engine="real")
    install_adapter(cluster.lab.path("head", "/lora/tuned"), SMOL_HIDDEN_SIZE)
    cluster.set_secret("apiKey", KEY)

    cluster.up()

    url = cluster.outputs()["url"]
    seen = json.loads(cluster.lab.run([*CLIENT, "ask", url, KEY], check=True, timeout=600).stdout)
    assert sorted(seen["models"]) == ["embedder", "reranker", "smol", "tuned"]
    assert "Paris" in seen["smol"]["text"]
    assert seen["tuned"]["logprobs"] != pytest.approx(seen["smol"]["logprobs"], abs=1e-4)
    cat, kitten, law = seen["vectors"]
    assert len(cat) == 384 and similarity(cat, kitten) > 0.7 and similarity(cat, law) < 0.3
    assert [result["index"] for result in seen["ranking"]] == [1, 0]

    def engines(pattern):
        return [cluster.pids(host, pattern) for host in REPLICAS.values()]

    pooling, results = engines("MiniLM"), tmp_path / "results"
    argv = [*CLIENT, "stream", url, KEY, "smol", "smol", "tuned"]
    with results.open("w") as file, cluster.lab.popen(argv, stdin=subprocess.PIPE, stdout=file):
        eventually(results.read_text, 300)
        cluster.configure(serve={"args": {"max-num-seqs": 6}})
        printed = cluster.up()

    outcomes = {tuple(json.loads(line)) for line in results.read_text().splitlines()}
    assert outcomes == {("smol", "whole"), ("tuned", "whole")}
    assert "Downtime: none" in printed
    assert all(engines("--max-num-seqs 6")) and not any(engines("--max-num-seqs 4"))
    assert all(pooling) and engines("MiniLM") == pooling
