import http.client
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import models
from lab.deployment import eventually

READY = "Application startup complete"


def call(port, path, body=None, headers=None, timeout=30):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    try:
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def complete(port, rank=0, prompt="hello", timeout=30):
    body = {"prompt": prompt, "max_tokens": 3}
    return call(port, "/v1/completions", body, {"X-data-parallel-rank": str(rank)}, timeout)


def data_parallel(port):
    shared = ["-tp", 4, "-dp", 4, "--data-parallel-size-local", 2, "--data-parallel-rpc-port", port]
    return shared, [*shared, "--headless", "--data-parallel-start-rank", 2]


def test_one_node_streams_and_guards_only_v1(machine, free_port):
    host, port = machine(), free_port()
    host.serve("--port", port, "--compilation_config.mode", 2, VLLM_API_KEY="sesame").says(READY)
    chat = {"messages": [{"role": "user", "content": "hi"}], "max_tokens": 2}
    assert call(port, "/v1/chat/completions", chat)[0] == 401
    assert json.loads(call(port, "/invocations", chat)[1])["usage"]["completion_tokens"] == 2
    _, stream = call(
        port, "/v1/chat/completions", chat | {"stream": True}, {"Authorization": "Bearer sesame"}
    )
    assert '" capital"' in stream and stream.endswith("data: [DONE]\n\n")
    starts = (host.root / "etc/lab/engine-starts.jsonl").read_text()
    assert json.loads(starts)["argv"][:2] == ["vllm", "serve"] and "sesame" not in starts


def test_a_long_prefill_moves_only_the_cache_and_queues_others(machine, free_port):
    port = free_port()
    server = machine().serve("--port", port)
    server.says(READY)

    def metric(name):
        lines = call(port, "/metrics")[1].splitlines()
        return float(next(line for line in lines if line.startswith(f"vllm:{name}{{")).split()[-1])

    with ThreadPoolExecutor() as pool:
        long = pool.submit(complete, port, prompt="prefill 100")
        eventually(lambda: metric("kv_cache_usage_perc") > 0)
        pool.submit(complete, port)
        eventually(lambda: metric("num_requests_waiting") == 1)
        assert (metric("num_requests_running"), metric("generation_tokens_total")) == (1, 0)
        server.terminate()
        assert isinstance(long.exception(), ConnectionError)


def test_a_dead_data_parallel_rank_hangs_and_never_rejoins(machine, free_port):
    head, other, port = machine("910b"), machine("910b"), free_port()
    leading, following = data_parallel(free_port())
    worker = other.serve(*following)
    head.serve("--port", port, *leading).says(READY)
    assert [complete(port, rank)[0] for rank in range(4)] == [200] * 4
    assert other.run("npu-smi", "info").count("VLLM::EngineCor") == 8
    worker.kill()
    eventually(lambda: other.run("npu-smi", "info").count("No running processes") == 8)
    assert (call(port, "/health")[0], complete(port, 0)[0]) == (200, 200)
    with pytest.raises(TimeoutError):
        complete(port, 2, timeout=0.5)
    again = other.serve(*following, LAB_HANDSHAKE_SECONDS="0.3")
    assert again.wait(60) == 0 and "Did not receive response from front-end" in again.output()


@pytest.mark.parametrize("shape", [["-tp", 16], ["-tp", 8, "-dp", 2]])
def test_nnodes_serves_until_a_node_hangs(machine, free_port, shape):
    head, other, port = machine("h800"), machine("h800"), free_port()
    shared = [*shape, "--nnodes", 2, "--master-port", free_port()]
    other.serve(*shared, "--node-rank", 1, "--headless")
    server = head.serve("--port", port, *shared, VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS="5")
    server.says(READY)
    assert complete(port)[0] == 200 and "Using network IB" in server.output()
    other.run("fault", "set", "engine-hang")
    if "-dp" in shape:
        with pytest.raises(TimeoutError):
            complete(port, 1, timeout=0.5)
    else:
        assert (complete(port)[0], server.wait(60)) == (500, 0)


def test_ray_needs_its_token_and_dies_with_a_worker(machine, free_port):
    head, other, port, gcs = machine("h800"), machine("h800"), free_port(), free_port()
    head.start("ray", "start", "--head", "--block", "--port", gcs).says("Ray runtime started")
    join = ["ray", "start", "--block", "--address", f"127.0.0.1:{gcs}"]
    assert other.start(*join, RAY_AUTH_TOKEN="another").wait(60) == 1
    server = head.serve("--port", port, "-tp", 16, "--distributed-executor-backend", "ray")
    server.says("Waiting for creating a placement group")
    worker = other.start(*join)
    server.says(READY)
    assert complete(port)[0] == 200
    assert "0.0/16.0 GPU" in head.run("ray", "status", **head.container_env)
    assert other.run("nvidia-smi", "--query-compute-apps=process_name", "--format=csv").count("ray::") == 8
    worker.kill()
    assert server.wait(60) == 0 and "died unexpectedly" in server.output()


def test_ray_without_block_runs_until_stopped(machine, free_port):
    host = machine()
    assert host.start("ray", "start", "--head", "--port", free_port(), "--num-gpus", 2).wait(60) == 0
    try:
        ask = "import ray; ray.init(address='auto'); print(ray.cluster_resources()['GPU'])"
        assert host.run(sys.executable, "-c", ask, **host.container_env) == "2.0\n"
    finally:
        assert "Stopped all 1" in host.run("ray", "stop", **host.container_env)


@pytest.mark.parametrize(
    ("on_head", "on_worker", "env", "error"),
    [
        (["--data-parallel-start-rank", 0], [], {"LAB_VLLM_VERSION": "0.28.0"}, "must not use --headless"),
        ([], ["--data-parallel-start-rank", 1], {}, "unexpected data parallel rank"),
        ([], ["--enable-expert-parallel"], {}, "Configuration mismatch"),
        ([], [], {"GLOO_SOCKET_IFNAME": "absent0"}, "Unable to find address for: absent0"),
        ([], [], {"GLOO_SOCKET_IFNAME": ""}, "connectFullMesh failed"),
        ([], [], {"ASCEND_TOOLKIT_HOME": ""}, "cannot open shared object"),
        ([], [], {"ASCEND_RT_VISIBLE_DEVICES": "0,1"}, "available GPUs (2)"),
        ([], [], {"LAB_FAIL_START": "oom"}, "NPU out of memory"),
    ],
)
def test_a_wrong_group_fails(machine, free_port, on_head, on_worker, env, error):
    leading, following = data_parallel(free_port())
    machine("910b").serve(*following, *on_worker)
    server = machine("910b").serve("--port", free_port(), *leading, *on_head, **env)
    assert server.wait(60) == 1 and error in server.output()


def test_a_truncated_shard_fails(machine, free_port):
    host = machine()
    os.truncate(host.model / "model-00002-of-00002.safetensors", 5000)
    server = host.serve("--port", free_port())
    assert server.wait(60) == 1 and "MetadataIncompleteBuffer" in server.output()


@pytest.mark.parametrize("name", models.MODELS)
def test_shipped_models_are_sparse_and_load_unless_they_need_a_patch(machine, free_port, name):
    host = machine()
    host.model = host.root / name
    models.install(host.model, f"/data/{name}/")
    shards = [shard.stat() for shard in host.model.glob("*.safetensors")]
    assert sum(shard.st_size for shard in shards) > models.MODELS[name].total_bytes
    assert sum(shard.st_blocks for shard in shards) < 1000
    assert host.serve("--port", free_port()).says("TokenizersBackend" if "Opus" in name else READY)


def test_flags_and_architectures_follow_the_nearest_earlier_version(machine):
    host = machine(version="0.7.3")
    refusal = host.run("vllm", "serve", "m", "--nnodes", 2, status=2, **host.container_env)
    assert "vllm: error: unrecognized arguments: --nnodes 2" in refusal
    program = (
        "import vllm.scripts; from vllm.utils import FlexibleArgumentParser as Parser\n"
        "from vllm.entrypoints.openai.cli_args import make_arg_parser\n"
        "words = ['--device', 'cuda', '--enable-chunked-prefill=False']\n"
        "parsed = make_arg_parser(Parser()).parse_args(words)\n"
        "qwen3 = any('Qwen3' in name for name in vllm.ModelRegistry.get_supported_archs())\n"
        "print(vllm.__version__, parsed.device, parsed.enable_chunked_prefill, qwen3)"
    )
    assert host.run(sys.executable, "-c", program, **host.container_env) == "0.7.3 cuda False False\n"


@pytest.mark.parametrize(
    ("version", "flags", "logged", "cache"),
    [
        ("0.7.2", [], True, 'gpu_cache_usage_perc{model_name="m"}'),
        ("0.7.2", ["--disable-log-requests"], False, 'gpu_cache_usage_perc{model_name="m"}'),
        ("0.35.0", ["--no-enable-prefix-caching"], False, 'kv_cache_usage_perc{engine="0",model_name="m"}'),
    ],
)
def test_metrics_and_the_request_log_follow_the_version(machine, free_port, version, flags, logged, cache):
    port = free_port()
    server = machine(version=version).serve("--port", port, "--served-model-name", "m", *flags)
    server.says(READY)
    assert complete(port, prompt="my $ecret")[0] == 200
    assert ("prompt: 'my $ecret', params: SamplingParams(" in server.output()) == logged
    assert f"vllm:{cache} 0.0" in call(port, "/metrics")[1]


def test_bench_makes_real_requests(machine, free_port):
    host, port = machine(), free_port()
    server = host.serve("--port", port)
    server.says(READY)
    load = ["--num-prompts", 6, "--max-concurrency", 3, "--random-output-len", 4]
    host.run("vllm", "bench", "serve", "--port", port, *load, "--save-result", "--result-filename", "r.json")
    assert json.loads((host.root / "r.json").read_text())["total_output_tokens"] == 24
    assert server.output().count("POST /v1/completions") == 6
