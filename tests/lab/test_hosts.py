"""The lab's hosts behave as servers do, and leave the machine as it was."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from lab import Lab, LabError
from lab.configs import write_stack
from lab.deployment import eventually
from lab.machine import spec
from lab.paths import CHECKOUT, LAB

pytestmark = pytest.mark.lab

HEAD, WORKER, HEAD_FABRIC = "192.0.2.11", "192.0.2.12", "198.51.100.11"
IMAGE = "example.test/vllm:v0.11.0"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
HOSTS = [
    {"name": "head", "address": HEAD, "clusterAddress": HEAD_FABRIC, "interface": "bond0"},
    {"name": "worker", "address": WORKER},
]


def stack_file(folder, hosts=HOSTS):
    config = {
        "platform": "cpu",
        "hosts": hosts,
        "container": {"image": IMAGE, "mounts": ["/srv/extra:/extra:ro"]},
        "model": {"path": "/models/SmolLM2-135M-Instruct"},
    }
    return write_stack(folder, "hosts", config)


def boot(folder, hosts=HOSTS, **options):
    return Lab.up(stack_file(folder, hosts), directory=folder / "lab", pulumi=False, **options)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with boot(tmp_path_factory.mktemp("hosts"), weights_on=["head"]) as lab:
        yield lab


def ssh(lab, target, command):
    options = ["-o", "StrictHostKeyChecking=accept-new", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"]
    return lab.run(["ssh", *options, target, command])


def reaches(lab, host, address, port=22):
    return lab.on(host, ["nc", "-z", "-w1", address, str(port)], check=False).returncode == 0


def cgroup_folders(lab):
    return [Path(path) for host in lab.hosts.values() for path in spec.load(host.folder)["cgroups"].values()]


def test_ssh_checks_host_keys_and_accounts_differ_in_rights(lab):
    unknown = lab.run(["ssh", "-o", "BatchMode=yes", f"root@{HEAD_FABRIC}", "true"])
    assert "Host key verification failed" in unknown.stderr
    assert ssh(lab, f"root@{WORKER}", "hostname; which python3").stdout == "worker\n/usr/bin/python3\n"
    assert ssh(lab, f"ops@{HEAD}", "docker ps").returncode == 0
    assert ssh(lab, f"ops@{HEAD}", "sudo -n true").returncode == 1
    assert "authentication required" in ssh(lab, f"ops@{HEAD}", "/usr/sbin/reboot").stderr
    assert ssh(lab, f"admin@{HEAD}", "sudo -n id -u").stdout == "0\n"


def test_hosts_follow_the_stack(lab):
    assert HEAD_FABRIC in lab.on("head", "ip address show bond0").stdout
    assert lab.path("head", "/models/SmolLM2-135M-Instruct/config.json").is_file()
    assert not lab.path("worker", "/models/SmolLM2-135M-Instruct").exists()
    assert lab.path("worker", "/srv/extra").is_dir()
    assert reaches(lab, "worker", HEAD)


def test_there_is_no_route_out(lab):
    for routes in (lab.run(["ip", "route"], check=True).stdout, lab.on("head", "ip route").stdout):
        assert "192.0.2.0/24" in routes
        assert "default" not in routes


def test_a_hosts_files_are_its_own(lab):
    lab.on("head", "echo mine > /etc/lab-test-marker")
    assert lab.path("head", "/etc/lab-test-marker").read_text() == "mine\n"
    assert not lab.path("worker", "/etc/lab-test-marker").exists()
    assert not Path("/etc/lab-test-marker").exists()


def test_containers_take_what_real_servers_are_asked_for(lab):
    options = "--rm --privileged --network host --ulimit memlock=-1 -v /etc/hostname:/usr/local/bin/tool:ro"
    script = (
        f'python3 -c "import vllm, ray" && cat /usr/local/bin/tool && {BOOT_ID} && echo $LAB_VLLM_VERSION'
    )
    output = lab.on("head", ["docker", "run", *options.split(), IMAGE, "bash", "-ic", script]).stdout
    assert output.split() == ["head", lab.on("head", BOOT_ID).stdout.strip(), "0.11.0"]


def test_images_have_one_id_until_a_variant_is_loaded(lab):
    def image_id(host):
        return lab.on(host, ["docker", "images", "--quiet", IMAGE]).stdout

    assert image_id("head") == image_id("worker") != ""
    lab.load_image("worker", lab.build_image(variant="other"))
    assert image_id("head") != image_id("worker")
    lab.load_image("worker", lab.image_tar)


@pytest.mark.parametrize("command", ["reboot", "systemctl reboot", "shutdown -r now", "crash"])
def test_a_restart_keeps_the_disk_and_brings_containers_back(lab, command):
    lab.on("worker", f"docker run -d --init --name kept --restart unless-stopped {IMAGE} sleep infinity")
    lab.on("worker", "touch /run/volatile /root/lasting")
    before = lab.on("worker", BOOT_ID).stdout
    if command == "crash":
        lab.crash("worker")
        assert not reaches(lab, "head", WORKER)
        lab.boot("worker")
    else:
        ssh(lab, f"root@{WORKER}", command)
    eventually(lambda: ssh(lab, f"root@{WORKER}", f"docker exec kept {BOOT_ID}").stdout not in ("", before))
    lab.on("worker", "test ! -e /run/volatile && rm /root/lasting && docker rm -f kept")


@pytest.mark.parametrize("script", ["systemctl", "shutdown", "init"])
def test_power_commands_refuse_where_the_labs_init_is_absent(lab, script):
    """In a container on a lab host, so that a guard that failed could harm nothing."""
    source = (LAB / "hostfiles" / script).read_text()
    result = lab.on(
        "head", ["docker", "run", "--rm", IMAGE, "sh", "-c", source, script, "reboot"], check=False
    )
    assert (result.returncode, result.stderr) == (1, f"{script}: this is not a lab host\n")


def test_systemctl_keeps_the_state_of_units(lab):
    def state():
        return lab.on(
            "head", "systemctl is-enabled x; systemctl is-active x.service", check=False
        ).stdout.split()

    assert state() == ["disabled", "inactive"]
    lab.on("head", "systemctl enable --now x")
    assert state() == ["enabled", "active"]
    lab.on("head", "systemctl stop x")
    assert state() == ["enabled", "inactive"]


SYMPTOMS = {
    "partition": ([], lambda lab: not reaches(lab, "head", WORKER)),
    "isolate": ([], lambda lab: not reaches(lab, "head", WORKER) and ssh(lab, WORKER, "echo in").stdout),
    "firewall": (["22"], lambda lab: not reaches(lab, "head", WORKER)),
    "mtu": ([1280], lambda lab: lab.path("worker", "/sys/class/net/eth0/mtu").read_text() == "1280\n"),
    "rate": (["8mbit"], lambda lab: "rate 8Mbit" in lab.on("worker", "tc qdisc").stdout),
    "docker-stopped": ([], lambda lab: lab.on("worker", "docker ps", check=False).returncode),
    "docker-disabled": ([], lambda lab: ssh(lab, WORKER, "systemctl is-enabled docker").returncode),
    "password-only": ([], lambda lab: "denied (publickey,password)" in ssh(lab, WORKER, "true").stderr),
    "tmpfs": (["/data/a"], lambda lab: "No space" in ssh(lab, WORKER, "fallocate -l 20M /data/a/x").stderr),
    "small-disk": (
        ["/data/b"],
        lambda lab: "No space" in ssh(lab, WORKER, "fallocate -l 20M /data/b/x").stderr,
    ),
}


@pytest.mark.parametrize("name", SYMPTOMS)
def test_a_fault_shows_until_it_is_mended(lab, name):
    arguments, shows = SYMPTOMS[name]
    lab.fault("worker", name, *arguments)
    assert shows(lab)
    lab.mend("worker", name, *arguments)
    eventually(lambda: not shows(lab))


def test_docker_restarts(lab):
    before = lab.path("worker", "/run/docker.pid").read_text()
    lab.fault("worker", "docker-restart")
    assert lab.path("worker", "/run/docker.pid").read_text() != before
    lab.on("worker", "docker ps")


def test_hosts_and_addresses_can_be_added(lab):
    lab.add_host("third", "192.0.2.13")
    lab.add_address("third", "198.51.100.13")
    assert reaches(lab, "third", HEAD_FABRIC)
    assert ssh(lab, "198.51.100.13", "hostname").stdout == "third\n"


def test_mistakes_are_named(lab, tmp_path):
    with pytest.raises(LabError, match="no host nobody"):
        lab.crash("nobody")
    with pytest.raises(LabError, match=r"no fault flood.*partition"):
        lab.fault("head", "flood")
    with pytest.raises(LabError, match="is in use"):
        lab.add_host("twin", HEAD)
    with pytest.raises(LabError, match="A lab is up"):
        Lab.up(stack_file(tmp_path), directory=lab.directory)
    with pytest.raises(LabError, match="Use an IPv4 address"):
        boot(tmp_path, [{"name": "head", "address": "gpu01"}])


@pytest.mark.skipif(
    not Path("/sys/fs/cgroup/unified").is_dir(), reason="the other tests cover the only cgroups"
)
def test_a_second_lab_runs_on_cgroup_v2_and_leaves_nothing(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_CGROUP", "2")
    with boot(tmp_path, [{"name": "other", "address": HEAD}]) as other:
        assert other.on("other", "docker info --format {{.CgroupVersion}}").stdout == "2\n"
        assert other.on("other", f"docker run --rm {IMAGE} echo in").stdout == "in\n"
        assert [ssh(each, HEAD, "hostname").stdout for each in (lab, other)] == ["head\n", "other\n"]
        groups = cgroup_folders(other)
    assert not any(group.exists() for group in groups)
    assert not any(other.directory.iterdir())


def test_a_lab_ends_with_the_process_that_made_it(tmp_path):
    script = (
        "import sys, lab, pathlib; lab.Lab.up(sys.argv[1], directory=pathlib.Path(sys.argv[2]), pulumi=False)"
    )
    argv = [
        sys.executable,
        "-c",
        f"{script}; print(flush=True); input()",
        stack_file(tmp_path),
        tmp_path / "lab",
    ]
    with subprocess.Popen(argv, cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        groups = cgroup_folders(Lab(tmp_path / "lab"))
        assert all(group.exists() for group in groups)
        owner.kill()
    eventually(lambda: not any((tmp_path / "lab").iterdir()))
    assert not any(group.exists() for group in groups)


def test_the_command_line(tmp_path):
    def cli(*argv):
        environment = os.environ | {"LAB_DIR": str(tmp_path / "lab")}
        command = [sys.executable, "-m", "lab", *argv]
        return subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)

    try:
        up = cli("up", stack_file(tmp_path, HOSTS[:1]), "--engine", "emulated")
        assert up.returncode == 0, up.stderr
        result = cli("run", "--", "ssh", f"root@{HEAD}", "hostname; exit 7")
        assert (result.returncode, result.stdout) == (7, "head\n")
        assert result.stderr.startswith("lab: Pulumi 3.")
        assert cli("crash", "head").returncode == cli("boot", "head").returncode == 0
        assert cli("run", "--", "ssh", f"root@{HEAD}", "docker ps").returncode == 0
    finally:
        cli("down")
    assert "No lab is up" in cli("run", "--", "true").stderr
