"""Bad input is refused with its key and the fix."""

import pytest

from lab.configs import hosts, stack_config
from tests.support import quick_config
from vllm_cluster.spec import SpecError, parse_spec


def faults_of(config):
    with pytest.raises(SpecError) as raised:
        parse_spec(config)
    return dict(raised.value.faults)


def with_host(**keys):
    return {"hosts": [hosts(2)[0], hosts(2)[1] | keys]}


@pytest.mark.parametrize(
    ("changes", "key", "words"),
    [
        ({"platfrom": "cpu"}, "platfrom", "Did you mean `platform`?"),
        ({"apikey": "x"}, "apikey", "Did you mean `apiKey`?"),
        ({"container": {"shm_size": "1g"}}, "container.shm_size", "Did you mean `shmSize`?"),
        (with_host(interfase="a"), "hosts[1].interfase", "Did you mean `interface`?"),
        ({"serve": {"zzz": 1}}, "serve.zzz", "The keys here are port, host"),
        ({"serve.port": "9000"}, "serve.port", "`pulumi config set --path vllm-cluster:serve.port 9000`"),
        ({"hosts[1].address": "a"}, "hosts[1].address", "--path 'vllm-cluster:hosts[1].address' VALUE`"),
        ({"serve": {"parallel.tensor": 4}}, "serve.parallel.tensor", "vllm-cluster:serve.parallel.tensor 4`"),
        ({"parallel.tensor": 4}, "parallel.tensor", "did you mean `serve.parallel.tensor`?"),
        ({"port": 9000}, "port", "`serve.port`"),
        ({"image": "a"}, "image", "`container.image`"),
        ({"serve": {"tensor": 4}}, "serve.tensor", "did you mean `serve.parallel.tensor`?"),
        ({"container": {"devices": "0-3"}}, "container.devices", "`hosts[].devices`"),
        ({"serve": {"max-model-len": 1}}, "serve.max-model-len", "goes in serve.args"),
        ({"serve": {"tensor_parallel_size": 1}}, "serve.tensor_parallel_size", "serve.parallel.tensor"),
        ({"model": {"quantization": "fp8"}}, "model.quantization", "flags go in serve.args"),
        ({"container": {"NCCL_DEBUG": "INFO"}}, "container.NCCL_DEBUG", "goes in serve.env"),
        ({"container": {"image": None}}, "container.image", "missing"),
        ({"platform": "amd"}, "platform", "'ascend', 'cpu' or 'nvidia'"),
        ({"proxy": "http://proxy:3128"}, "proxy", "Write `{url: "),
        ({"proxy": {"url": "proxy:3128"}}, "proxy.url", "such as http://"),
        ({"proxy": {"url": "http://proxy", "noProxy": "a, b"}}, "proxy.noProxy[0]", "one name"),
        ({"hosts": []}, "hosts", "at least 1"),
        (with_host(name="head"), "hosts[1].name", "the same as that of hosts[0]"),
        (with_host(address="192.0.2.11"), "hosts[1].address", "the same as that of hosts[0]"),
        (with_host(clusterAddress="192.0.2.11"), "hosts[1].clusterAddress", "the same as"),
        (with_host(address="-oProxyCommand=x"), "hosts[1].address", "not valid"),
        (with_host(address="root@gpu"), "hosts[1].address", "alone"),
        (with_host(interface="^lo"), "hosts[1].interface", "one interface"),
        (with_host(devices="0-3"), "hosts[1].devices", "names 4 cards"),
        (with_host(devices="7-4"), "hosts[1].devices", "`4-7`"),
        (with_host(devices=[1, 1]), "hosts[1].devices", "twice"),
        (with_host(env={"HCCL_IF_IP": "x"}), "hosts[1].env.HCCL_IF_IP", "hosts[].clusterAddress"),
        ({"serve": {"parallel": {"tensor": 3, "data": 1}}}, "serve.parallel", "multiple of 2"),
        ({"serve": {"parallel": {"tensor": 4, "data": 3}}}, "serve.parallel", "does not fit hosts of 6"),
        ({"serve": {"parallel": {"backend": "ray"}}}, "serve.parallel.backend", "one data-parallel rank"),
        ({"serve": {"parallel": {"tensor": True}}}, "serve.parallel.tensor", "not a number"),
        ({"model": {"source": {"repo": "a/b", "revision": 1.10}}}, "model.source.revision", "in quotes"),
        ({"model": {"source": {"repo": "a/b", "revision": 1}}}, "model.source.revision", "in quotes"),
        ({"serve": {"port": 13071}}, "serve.ports.rpc", "also serve.port"),
        ({"serve": {"port": 70000}}, "serve.port", "65535"),
        ({"serve": {"args": {"-tp": 8}}}, "serve.args.tensor-parallel-size", "serve.parallel.tensor"),
        ({"serve": {"args": {"--headless": True}}}, "serve.args.headless", "derived"),
        ({"serve": {"args": {"max_num_seqs": 1}}}, "serve.args", "set twice"),
        ({"serve": {"args": {"hf-overrides": "{'a': 1}"}}}, "serve.args", "not valid JSON"),
        ({"serve": {"args": ["--seed", "1"]}}, "serve.args", "as a map"),
        (
            {"serve": {"env": {"GLOO_SOCKET_IFNAME": "^lo"}}},
            "serve.env.GLOO_SOCKET_IFNAME",
            "hosts[].interface",
        ),
        ({"serve": {"env": {"VLLM_PORT": 1}}}, "serve.env.VLLM_PORT", "collide"),
        ({"serve": {"env": {"A": "a\0"}}}, "serve.env.A", "NUL"),
        ({"serve": {"env": {"A": {"secure": "v1:x"}}}}, "serve.env.A", "nested secret"),
        ({"ssh": {"password": "x"}}, "ssh.password", "ssh-copy-id"),
        ({"driver": {"version": 25.1}}, "driver.version", "in quotes"),
        ({"container": {"shmSize": 100}}, "container.shmSize", "with a unit"),
        ({"container": {"shmSize": "1g", "ipc": "host"}}, "container.shmSize", "no effect"),
        ({"container": {"mounts": ["~/a:/a"]}}, "container.mounts[0].source", "not an absolute path"),
        ({"container": {"mounts": ["/a:/vllm-cluster/a"]}}, "container.mounts", "taken"),
        ({"model": {"fromHost": "nobody"}}, "model.fromHost", "head, worker"),
    ],
)
def test_a_fault_names_its_key_and_the_fix(changes, key, words):
    faults = faults_of(stack_config("ascend", **changes))

    assert list(faults) == [key]
    assert words in faults[key]


@pytest.mark.parametrize(
    ("changes", "secret"),
    [
        ({"apiKey": "hunter2"}, "apiKey"),
        ({"serve": {"apiKey": "hunter2"}}, "apiKey"),
        ({"serve": {"args": {"api_key": "hunter2"}}}, "apiKey"),
        ({"serve": {"env": {"VLLM_API_KEY": "hunter2"}}}, "apiKey"),
        ({"proxy": {"url": "http://me:hunter2@proxy:3128"}}, "proxyPassword"),
        ({"proxy": {"url": "http://proxy:3128", "password": "hunter2"}}, "proxyPassword"),
        ({"serve": {"env": {"HF_TOKEN": "hunter2"}}}, "hubToken"),
        ({"serve": {"env": {"HUGGINGFACE_TOKEN": "hunter2"}}}, "hubToken"),
    ],
)
def test_a_secret_in_plain_text_is_refused_and_not_repeated(changes, secret):
    [message] = faults_of(quick_config(**changes)).values()

    assert f"pulumi config set --secret {secret}" in message
    assert "hunter2" not in message


def test_all_faults_come_at_once():
    config = quick_config(
        hosts=[*hosts(2), hosts(1)[0]],
        serve={"prot": 1, "env": {"VLLM_HOST_IP": "x"}},
        model={"path": "here"},
    )

    assert set(faults_of(config)) == {
        "serve.prot",
        "serve.env.VLLM_HOST_IP",
        "model.path",
        "hosts[2].name",
        "serve.parallel",
    }
