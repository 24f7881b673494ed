"""The stand-in plugins and, where they are at hand, the real ones must pass the same scenarios."""

import inspect
import json
import re
import subprocess
import uuid

import pytest

from lab import Lab, tools

pytestmark = pytest.mark.lab

PROJECT = "name: probe\nruntime: python\nbackend: {url: 'file://.'}\n"
STACK = """config:
  vllm-cluster:platform: cpu
  vllm-cluster:hosts: [{name: one, address: 192.0.2.11}]
  vllm-cluster:container: {image: "probe:1"}
"""


def program():
    import json
    import os
    from pathlib import Path

    import pulumi
    import pulumi_docker as docker
    from pulumi_command import local, remote

    wish = json.loads(os.environ["WISH"])
    options = pulumi.ResourceOptions
    login = {"host": "192.0.2.11", "private_key": Path("~/.ssh/id_ed25519").expanduser().read_text()}
    if "agent" in wish:
        login = {"host": login["host"], "agent_socket_path": wish["agent"]}
    login |= {"dial_error_limit": 0, "host_key": wish["hostKey"]}
    daemon = docker.Provider(
        "daemon",
        host="ssh://root@192.0.2.11:22",
        ssh_opts=["-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=accept-new"],
        disable_docker_daemon_check=True,
    )
    image = docker.RemoteImage("image", name="probe:1", keep_locally=True, opts=options(provider=daemon))
    docker.Container(
        "box",
        name="box",
        image=image.image_id,
        entrypoints=[wish.get("shell", "/bin/sh"), "-c"],
        command=["trap 'echo drained >> /host/probe; exit' TERM; sleep 600 & wait"],
        envs=["A=1", "B=2"],
        labels=[{"label": "owner", "value": "probe"}],
        mounts=[{"type": "bind", "source": "/root", "target": "/host"}],
        devices=[{"host_path": "/dev/null", "container_path": "/dev/card"}],
        capabilities={"adds": ["CAP_IPC_LOCK"]},
        ulimits=[{"name": "stack", "soft": 67108864, "hard": 67108864}],
        log_driver="json-file",
        log_opts={"max-size": "1m"},
        network_mode="host",
        shm_size=32,
        restart="unless-stopped",
        init=False,
        destroy_grace_seconds=20,
        uploads=[{"file": "/etc/note", "content": wish.get("note", "first")}],
        **wish.get("extra", {}),
        opts=options(provider=daemon, ignore_changes=[] if "note" in wish else ["uploads"]),
    )
    step = remote.Command(
        "step",
        connection=remote.ConnectionArgs(**login, proxy=remote.ProxyConnectionArgs(**login)),
        create="echo create >> /root/probe; cat",
        update="echo update >> /root/probe; cat",
        delete="echo delete >> /root/probe",
        stdin=wish.get("text", "hello"),
        add_previous_output_in_env=False,
    )
    leaf = local.Command(
        "leaf",
        interpreter=["/bin/sh", "-c", 'cat; echo " $0 $TOKEN"; exit $STATUS'],
        create="saw",
        stdin=step.stdout,
        environment={"TOKEN": pulumi.Output.secret("hush"), "STATUS": wish.get("status", "0")},
        add_previous_output_in_env=False,
    )
    pulumi.export("said", leaf.stdout)


class Probe:
    def __init__(self, lab):
        self.lab = lab
        self.folder = lab.project / "probe"
        self.folder.mkdir()
        (self.folder / "Pulumi.yaml").write_text(PROJECT)
        (self.folder / "__main__.py").write_text(inspect.getsource(program) + "\nprogram()\n")
        self.host_key = lab.on("one", "cat /etc/ssh/ssh_host_ed25519_key.pub").stdout.strip()
        self.pulumi("stack init probe")

    def pulumi(self, command, fails=False, **wish):
        env = {"WISH": json.dumps({"hostKey": self.host_key} | wish)}
        result = self.lab.run(["pulumi", *command.split()], env=env, cwd=self.folder)
        assert bool(result.returncode) == fails, result.stdout + result.stderr
        return result.stdout

    def up(self, flags="", **wish):
        return self.pulumi(f"up --yes --skip-preview {flags}", **wish)

    def plan(self, flags="", **wish):
        steps = json.loads(self.pulumi(f"preview --json {flags}", **wish))["steps"]
        changes = (step for step in steps if step["op"] not in ("same", "refresh"))
        return {step["urn"].rpartition("::")[2]: step["op"] for step in changes}

    def on_host(self, command):
        return self.lab.on("one", command).stdout.split()


@pytest.fixture(params=["standins", "real"])
def probe(request, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_PLUGINS", request.param)
    if request.param == "real" and not tools.find_plugins():
        pytest.skip("the real plugins are not installed")
    stack = tmp_path / "Pulumi.probe.yaml"
    stack.write_text(STACK)
    with Lab.up(stack, directory=tmp_path / "lab") as lab:
        yield Probe(lab)


def test_create_change_refresh_and_destroy(probe):
    assert '"hello saw hush"' in probe.up()
    (leaf,) = (resource for resource in state(probe) if resource["urn"].endswith("::leaf"))
    assert "hush" not in json.dumps([leaf["inputs"], leaf["outputs"]["environment"]])
    seen = probe.on_host("docker exec box sh -c 'cat /etc/note; echo; echo $B; ulimit -s; ls /dev/card'")
    assert seen == ["first", "2", "65536", "/dev/card"]
    assert probe.plan("--refresh") == {}

    wish = {"text": "again", "note": "second"}
    assert probe.plan(**wish) == {"step": "update", "leaf": "update", "box": "replace"}
    assert '"again saw hush"' in probe.up(**wish)
    assert sorted(probe.on_host("cat /root/probe")) == ["create", "drained", "update"]

    before = probe.on_host("docker ps -q; docker kill box >/dev/null")
    probe.up("--refresh", text="again")
    assert probe.on_host("docker ps -q; docker exec box cat /etc/note") == [*before, "second"]

    probe.on_host("docker rm -f box")
    assert probe.plan("--refresh", text="again") == {"box": "create"}
    probe.pulumi("destroy --yes --skip-preview")
    assert probe.on_host("tail -n 1 /root/probe; docker images --format {{.Tag}} probe") == ["delete", "1"]


def test_failures(probe):
    output = probe.up("--continue-on-error", fails=True, shell="/missing", status="3")
    assert re.search(r'exit status 3: running "saw":\s+hello saw', output)
    assert "Unable to start container" in output
    assert [r["urn"].rpartition("::")[2] for r in state(probe) if r.get("initErrors")] == ["box"]

    other_key = (probe.lab.ssh_dir / "id_ed25519.pub").read_text()
    assert "host key mismatch" in probe.up(fails=True, hostKey=other_key)
    assert probe.on_host("cat /root/probe") == ["create"]

    # The same update goes through with the right host key, here logging in through an agent.
    socket = f"/tmp/probe-agent-{uuid.uuid4().hex}"
    shell = "ssh-add -q && echo ready && read _"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with probe.lab.popen(["ssh-agent", "-a", socket, "sh", "-c", shell], **pipes) as agent:
        assert agent.stdout.readline() == "ready\n"
        assert '"hello saw hush"' in probe.up(agent=socket)
    assert probe.on_host("cat /root/probe; docker ps --format {{.Names}}") == ["create", "update", "box"]


@pytest.mark.parametrize("probe", ["standins"], indirect=True)
def test_an_input_that_is_not_implemented_is_refused(probe):
    output = probe.pulumi("preview", fails=True, extra={"gpus": "all"})
    assert "gpus: the stand-in plugin does not implement this input" in output


def state(probe):
    return json.loads(probe.pulumi("stack export"))["deployment"]["resources"]
