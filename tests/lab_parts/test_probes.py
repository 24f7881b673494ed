"""The supervisor's probes, against the emulated engine as each kind of model."""

import json
import urllib.request

import pytest

from lab import models
from vllm_cluster.agent.engine.api import Api, EngineError
from vllm_cluster.agent.supervisor.drain import drain
from vllm_cluster.contract.launch import Adapter, Model
from vllm_cluster.plan.example import example_request
from vllm_cluster.spec import model as spec

READY = "Application startup complete"


def serve(host, port, *flags):
    host.serve("--port", port, "--served-model-name", "m", *flags).says(READY)
    return {"served-model-name": "m", "host": "127.0.0.1", "port": port}


@pytest.mark.parametrize(
    ("name", "task", "wrong"),
    [
        ("small", "generate", "embed"),
        ("all-MiniLM-L6-v2", "embed", "generate"),
        ("ms-marco-MiniLM-L6-v2", "rerank", "embed"),
    ],
)
def test_a_model_passes_its_own_probe_and_example(machine, free_port, name, task, wrong):
    host = machine()
    models.install(host.model, name)
    flags = serve(host, free_port())
    api = Api(flags, None, model=Model("/m", task=task))
    path, body = example_request(spec.Model(path="/m", task=task))

    api.verify(0, 30)

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert json.load(direct.open(f"{api.origin}/v1{path}", json.dumps(body).encode(), 30))["model"] == "m"
    with pytest.raises(EngineError, match="HTTP 404"):
        Api(flags, None, model=Model("/m", task=wrong)).verify(0, 30)


def test_an_embedders_drain_makes_every_rank_take_steps(machine, free_port):
    ranks = ["-dp", 2, "--data-parallel-rpc-port", free_port()]
    flags = serve(machine(), free_port(), "--runner", "pooling", *ranks) | {"data-parallel-size": 2}
    api, readings = Api(flags, None, "0.18.0", model=Model("/m", task="embed")), iter(range(99, 0, -1))

    drain(api, lambda: next(readings))

    assert not api.reaches_ranks
    assert all(api.metrics()["prompt_tokens_total"][rank] > 0 for rank in (0, 1))


def test_an_adapter_that_does_not_answer_is_named(machine, free_port):
    host = machine()
    models.install_adapter(host.root / "a", 128)
    flags = serve(host, free_port(), "--enable-lora", "--lora-modules", f"a={host.root}/a")
    api = Api(flags, None, model=Model("/m", adapters=(Adapter("a", "/a"), Adapter("b", "/b"))))

    with pytest.raises(EngineError, match="with the adapter `b`, HTTP 404"):
        api.verify(0, 30)
