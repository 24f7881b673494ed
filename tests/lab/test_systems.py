"""Hosts with another Docker than the machine's: 18.09 on openEuler, and 29 on Ubuntu.

test_stacks.py serves on both.
"""

import json
import platform

import pytest
import yaml

from lab.deployment import output_of
from tests.deployment import faults

pytestmark = pytest.mark.lab

THREAD = ["python3", "-c", "import threading; threading.Thread().start()"]
CARDS = ["printenv", "NVIDIA_VISIBLE_DEVICES"]


@pytest.fixture(scope="module")
def euler(deploy_for_module):
    return deploy_for_module("ascend", profiles=["openeuler"], images_on=["head"], pulumi=False)


@pytest.fixture(scope="module")
def ubuntu(deploy_for_module):
    return deploy_for_module("h800", profiles=["ubuntu"], images_on=["head"], pulumi=False)


def run(cluster, options, *command):
    argv = ["docker", "run", "--rm", "--network", "host", *options.split(), cluster.plan.spec.container.image]
    return output_of(cluster.lab.on("head", [*argv, *command], check=False)).strip()


def api(cluster, path):
    argv = ["curl", "-s", "--unix-socket", "/run/docker.sock", f"localhost{path}"]
    return json.loads(cluster.lab.on("head", argv).stdout)


def test_openeuler_has_docker_18(euler):
    assert api(euler, "/version")["Version"] == "18.09.0"
    assert "Maximum supported API version is 1.39" in api(euler, "/v1.41/info")["message"]
    assert 'Unknown capability to add: "CAP_CAP_SYS_NICE"' in run(euler, "--cap-add CAP_SYS_NICE", "true")
    assert run(euler, "--cap-add SYS_NICE", "nice", "-n", "-1", "nice") == "-1"
    assert run(euler, "--cap-add CAP_SYS_NICE --privileged", *THREAD) == ""
    assert "unknown flag: --gpus" in run(euler, "--gpus all", "true")
    assert run(euler, "", "sh", "-c", "umask") == "0027"
    if platform.machine() == "x86_64":  # On Arm, Debian's glibc is too old to use clone3.
        assert "can't start new thread" in run(euler, "", *THREAD)
    assert euler.containers("head") == []


def test_ubuntu_has_docker_29(ubuntu):
    lab = ubuntu.lab
    assert "Minimum supported API version is 1.40" in api(ubuntu, "/v1.39/info")["message"]
    assert run(ubuntu, "", "sh", "-c", "ulimit -n") == "1024"
    [image] = json.loads(lab.on("head", ["docker", "inspect", ubuntu.plan.spec.container.image]).stdout)
    assert set(image["Config"]) == {"Env", "Cmd"}

    assert run(ubuntu, '--gpus "device=2,3"', *CARDS) == "2,3"
    by_name = "--device nvidia.com/gpu=0 --device=nvidia.com/gpu=1"
    assert "unresolvable CDI devices nvidia.com/gpu=0, nvidia.com/gpu=1" in run(ubuntu, by_name, "true")
    devices = [{"name": n, "containerEdits": {"deviceNodes": [{"path": f"/dev/nvidia{n}"}]}} for n in "019"]
    spec = yaml.dump({"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": devices})
    lab.on("head", "mkdir -p /run/cdi && cat >/run/cdi/nvidia.yaml", input=spec)
    assert run(ubuntu, by_name, *CARDS) == "0,1"
    assert 'stat CDI host device "/dev/nvidia9"' in run(ubuntu, "--device nvidia.com/gpu=9", "true")
    found = json.loads(lab.on("head", ["docker", "info", "--format", "{{json .DiscoveredDevices}}"]).stdout)
    assert found[0] == {"Source": "cdi", "ID": "nvidia.com/gpu=0"}

    hook, cdi_hook = "/usr/bin/nvidia-container-runtime-hook", "/usr/bin/nvidia-cdi-hook"
    lab.on("head", f"rm -f {cdi_hook}; mv {hook} /root/hook && systemctl restart docker")
    assert 'select device driver "" with capabilities: [[gpu]]' in run(ubuntu, "--gpus device=1", "true")
    lab.on("head", f"cp /root/hook {cdi_hook} && systemctl restart docker")
    assert run(ubuntu, "--gpus device=1", *CARDS) == "1"
    lab.on("head", f"mv {cdi_hook} {hook} && rm -r /run/cdi && systemctl restart docker")


def test_what_docker_18_cannot_run_is_refused_by_the_checks(euler):
    with euler.configured(platform="cpu", driver=None, fabric=None):
        assert "head: Docker 18.09.0 is too old" in output_of(euler.step_refuses("checks"))


def test_a_container_that_still_cannot_start_a_thread_is_refused(euler):
    euler.step_passes("images")
    with euler.configured(container={"ulimits": {"stack": 2**47}}):
        assert "worker: the container cannot start a thread" in output_of(euler.step_refuses("preflight"))


def test_room_is_measured_where_docker_29_keeps_images(ubuntu):
    with faults(ubuntu, "worker tmpfs /var/lib/containerd 64k"):
        assert "worker: /var/lib/containerd (containerd's data" in output_of(ubuntu.step_refuses("checks"))
        assert "in /var/lib/containerd (containerd's data" in output_of(ubuntu.step_refuses("images"))
