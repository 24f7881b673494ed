"""Driver changes on lab hosts, through real lab reboots."""

import hashlib
import json

import pytest

from lab.hardware import write_installer
from tests.deployment import eventually, output_of
from tests.support import hosts, stack_config
from vllm_cluster.plan.requests import driver

pytestmark = pytest.mark.lab

STEP = ["python", "-m", "vllm_cluster.steps", "driver"]
CONSENT = {"allow": ["install", "reboot"]}
ONE_HOST = {"hosts": hosts(1), "serve": {"parallel": {"tensor": 8, "data": 1}}}


def request(cluster):
    cluster.lab.on("head", ["install", "-d", "-o", cluster.plan.head.login.user, cluster.plan.head.folder])
    return json.dumps(driver.request(cluster.plan, cluster.plan.head))


def change(cluster):
    return cluster.lab.run(STEP, input=request(cluster), timeout=600)


def refusal(done):
    assert done.returncode == 1 and "Traceback" not in done.stderr, output_of(done)
    return done.stderr


def receipt(done):
    assert done.returncode == 0, output_of(done)
    return done.stdout


def installs(cluster, host="head"):
    """What the host's installers were asked to do, less their trials."""
    log = cluster.lab.path(host, "/etc/lab/installer.log")
    lines = log.read_text().splitlines() if log.exists() else []
    return [line for line in lines if "--check" not in line and "--simulate" not in line]


def boot_id(cluster, host="head"):
    return cluster.lab.on(host, ["cat", "/proc/sys/kernel/random/boot_id"]).stdout


@pytest.fixture(scope="module")
def single(deploy_for_module):
    return deploy_for_module(stack_config("ascend", **ONE_HOST))


@pytest.fixture
def outdated(single):
    single.replace_config(stack_config("ascend", driver=CONSENT, **ONE_HOST))
    single.lab.fault("head", "driver-version", "25.2.0")
    single.lab.on("head", "rm -rf /etc/lab/installer.log /var/lib/vllm-cluster")
    return single


def test_a_bare_host_and_an_outdated_one_reach_service(deploy):
    cluster = deploy(stack_config("ascend", driver=CONSENT), driver={"head": None, "worker": "25.2.0"})
    before = {host: boot_id(cluster, host) for host in ("head", "worker")}
    assert "reboot the host" in cluster.preview()
    cluster.up()
    assert cluster.ask()
    assert [line.split()[0] for line in installs(cluster, "head")] == ["driver", "firmware"]
    assert [line.split()[0] for line in installs(cluster, "worker")] == ["firmware", "driver"]
    assert all(boot_id(cluster, host) != before[host] for host in before)
    cluster.unchanged()

    # The service's own cards and ports are no finding, also for a user who cannot see its sockets.
    config = cluster.config
    cluster.configure(ssh={"user": "ops"}, stateDir="/var/lib/vllm-cluster")
    findings = json.loads(cluster.cli("check", "--json").stdout)["findings"]
    assert {found["check"] for found in findings} == {"state-dir"}
    cluster.replace_config(config)

    faults = [["link-down", "5"], ["stale-hccn-conf", "1"], ["card-alarm", "2"], ["docker-disabled"]]
    for fault in faults:
        cluster.lab.fault("worker", *fault)
    cluster.configure(serve={"args": {"max-num-seqs": 32}})
    output = cluster.up_fails()
    for check in ("npu-link", "npu-config", "cards-healthy", "docker-enabled"):
        assert f"[{check}]" in output
    assert cluster.ask()
    for fault in faults:
        cluster.lab.mend("worker", *fault)

    # A driver that changed under the running service: the installer needs the cards, so the group stops.
    cluster.lab.fault("worker", "driver-version", "25.2.0")
    head_boot = boot_id(cluster)
    cluster.up()
    assert cluster.ask()
    assert len(installs(cluster, "worker")) == 4 and boot_id(cluster) == head_boot
    cluster.unchanged()


def test_all_that_a_change_lacks_is_named_before_it_starts(outdated):
    packages = {"driver": {"path": outdated.config["driver"]["packages"]["driver"], "sha256": "0" * 64}}
    outdated.configure(driver={"allow": ["install"], "packages": packages | {"firmware": "/absent.run"}})
    faults = [["no-headers"], ["no-dkms"], ["no-hiai-user"], ["card-busy", "6"]]
    for fault in faults:
        outdated.lab.fault("head", *fault)
    texts = [refusal(outdated.step("checks")), refusal(change(outdated))]
    for fault in faults:
        outdated.lab.mend("head", *fault)
    for text in texts:
        for part in ("headers", "dkms", "HwHiAiUser", "add `reboot`", "has the SHA-256", "/absent.run"):
            assert part in text
        assert "the driver cannot change while NPU 6 is held by process" in text
    assert installs(outdated) == []


def test_a_downgrade_needs_its_own_consent(outdated):
    outdated.lab.fault("head", "driver-version", "26.0.rc1")
    assert "add `downgrade` to driver.allow" in refusal(change(outdated))
    assert installs(outdated) == []
    outdated.configure(driver={"allow": ["install", "downgrade", "reboot"]})
    assert "driver 25.5.2, firmware 7.8.0.7.220" in receipt(change(outdated))


def test_a_package_is_uploaded_and_a_converged_host_is_not_touched(outdated):
    package = outdated.lab.project / "my driver.run"
    write_installer(package, "driver", "25.5.2")
    with package.open("a") as file:
        file.write("#" * (5 << 20))
    named = {"path": package.name, "sha256": hashlib.sha256(package.read_bytes()).hexdigest()}
    outdated.configure(ssh={"user": "admin"}, driver={"packages": {"driver": named}})
    done = change(outdated)
    assert "driver 25.5.2" in receipt(done) and "uploading my driver.run" in done.stderr
    assert not outdated.file("head", "packages").exists()
    package.unlink()
    before = installs(outdated), boot_id(outdated)
    assert output_of(change(outdated)) == ""
    assert (installs(outdated), boot_id(outdated)) == before


def test_a_failed_installer_is_quoted_and_tried_again(outdated):
    outdated.lab.fault("head", "installer-fails")
    assert "Dkms install failed" in refusal(change(outdated))
    outdated.lab.mend("head", "installer-fails")
    assert "driver 25.5.2" in receipt(change(outdated))
    assert [line.split()[0] for line in installs(outdated)] == ["firmware", "driver", "driver"]


def cut_off(cluster, moment):
    """Runs the step until the moment comes, then ends it as a cancelled `up` would."""
    (cluster.lab.project / "request.json").write_text(request(cluster))
    script = f"echo $$ >step.pid; exec {' '.join(STEP)} <request.json 2>step.log"
    with cluster.lab.popen(["sh", "-c", script]):
        eventually(moment)
        cluster.lab.run(["sh", "-c", "kill -9 $(cat step.pid)"])


def test_an_installer_outlives_a_cancelled_run_and_the_next_waits_for_it(outdated):
    outdated.lab.fault("head", "slow-installer", "3")
    cut_off(outdated, lambda: installs(outdated))
    outdated.lab.mend("head", "slow-installer")
    assert "driver 25.5.2, firmware 7.8.0.7.220" in receipt(change(outdated))
    assert [line.split()[0] for line in installs(outdated)] == ["firmware", "driver"]


def test_a_power_cut_in_an_install_is_finished(outdated):
    outdated.lab.fault("head", "slow-installer", "30")
    cut_off(outdated, lambda: installs(outdated))
    outdated.lab.crash("head")
    outdated.lab.boot("head")
    outdated.lab.mend("head", "slow-installer")
    assert "driver 25.5.2, firmware 7.8.0.7.220" in receipt(change(outdated))


def test_a_run_that_is_cut_off_in_the_reboot_is_finished_without_another(outdated):
    before, mark = boot_id(outdated), outdated.lab.path("head", "/run/lab/up")
    cut_off(outdated, lambda: not mark.exists())
    eventually(lambda: outdated.lab.run(["ssh", "root@192.0.2.11", "docker", "version"]).returncode == 0)
    rebooted = boot_id(outdated)
    assert "driver 25.5.2, firmware 7.8.0.7.220" in receipt(change(outdated))
    assert before != rebooted == boot_id(outdated) and len(installs(outdated)) == 2


def test_without_consent_to_reboot_the_run_after_a_manual_one_only_verifies(outdated):
    outdated.configure(driver={"allow": ["install"]}, checks={"waive": ["driver-reboot"]})
    before = boot_id(outdated)
    for _ in range(2):
        assert "Reboot the host, then run `pulumi up` again" in refusal(change(outdated))
    assert boot_id(outdated) == before
    outdated.lab.crash("head")
    outdated.lab.boot("head")
    assert "driver 25.5.2" in receipt(change(outdated))
    assert len(installs(outdated)) == 2

    outdated.lab.fault("head", "card-alarm", "2")
    assert "NPU 2 reports health Alarm" in refusal(outdated.step("fabric"))
    outdated.lab.mend("head", "card-alarm", "2")
    assert output_of(outdated.step("fabric")) == ""


def test_nvidia_driver_fabric_manager_and_toolkit_come_from_apt(deploy):
    config = stack_config("h800", driver={"version": "570.124.06", **CONSENT}, **ONE_HOST)
    cluster = deploy(config, driver={"head": None})
    cluster.lab.on("head", 'mkdir -p "/lib/modules/$(uname -r)/build"')
    receipt(cluster.step("checks"))
    assert "driver 570.124.06" in receipt(change(cluster))
    for package in ("driver-570-server=570.124.06", "fabricmanager-570=570.124.06", "container-toolkit="):
        assert f"nvidia-{package}" in " ".join(installs(cluster))
    assert output_of(cluster.step("fabric")) == ""

    cluster.lab.fault("head", "fabric-manager-version", "550.90.07")
    before = boot_id(cluster)
    receipt(change(cluster))
    assert output_of(cluster.step("checks")) == "" and boot_id(cluster) == before

    cluster.configure(driver={"version": "590"})
    assert "its repositories offer no driver 590" in refusal(cluster.step("checks"))

    cluster.configure(driver={"version": "580"})
    cluster.lab.on("head", "touch /etc/dgx-release")
    before = installs(cluster)
    assert "DGX OS brings its own" in refusal(change(cluster))
    assert installs(cluster) == before
