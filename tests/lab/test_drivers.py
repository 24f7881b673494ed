"""Driver changes on lab hosts, through real lab reboots."""

import hashlib
import json

import pytest

from lab.configs import hosts, stack_config
from lab.deployment import PULUMI, eventually, output_of
from lab.hardware import write_installer
from tests.by_hand import IDLE, container
from tests.deployment import faults
from tests.lab.review_tools import holds, review_in

pytestmark = pytest.mark.lab

CONSENT = {"allow": ["install", "reboot"]}
ONE_HOST = {"hosts": hosts(1), "serve": {"parallel": {"tensor": 8, "data": 1}}}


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

    # The service's own cards and ports are no finding, also for a user who cannot see its sockets.
    with cluster.configured(ssh={"user": "ops"}, stateDir="/var/lib/vllm-cluster"):
        findings = json.loads(cluster.cli("check", "--json").stdout)["findings"]
    # Only root may read /etc/hccn.conf.
    levels = {(found["check"], found["level"]) for found in findings}
    assert levels == {("state-dir", "error"), ("npu-config", "warning")}

    # A driver that changed under the running service: the installer refuses while our container runs.
    cluster.lab.fault("worker", "driver-version", "25.2.0")
    head_boot, kept = boot_id(cluster), cluster.container_id("worker")
    with faults(cluster, "worker modules-stay"):
        cluster.up()
    assert cluster.ask()
    assert len(installs(cluster, "worker")) == 4 and boot_id(cluster) == head_boot
    assert cluster.container_id("worker") == kept
    cluster.unchanged()


def test_all_that_a_change_lacks_is_named_before_it_starts(outdated):
    packages = {"driver": {"path": outdated.config["driver"]["packages"]["driver"], "sha256": "0" * 64}}
    outdated.configure(driver={"allow": ["install"], "packages": packages | {"firmware": "/absent.run"}})
    with faults(outdated, "head no-headers", "head no-dkms", "head no-hiai-user", "head card-busy 6"):
        texts = [outdated.step_refuses(name).stderr for name in ("checks", "driver")]
    for text in texts:
        for part in ("headers", "dkms", "HwHiAiUser", "add `reboot`", "has the SHA-256", "/absent.run"):
            assert part in text
        assert "the driver cannot change while NPU 6 is held by process" in text
    assert installs(outdated) == []


def test_a_downgrade_needs_its_own_consent(outdated):
    outdated.lab.fault("head", "driver-version", "26.0.rc1")
    assert "add `downgrade` to driver.allow" in outdated.step_refuses("driver").stderr
    assert installs(outdated) == []
    outdated.configure(driver={"allow": ["install", "downgrade", "reboot"]})
    assert "driver 25.5.2, firmware 7.8.0.7.220" in outdated.step_passes("driver").stdout


def test_a_package_is_uploaded_and_a_converged_host_is_not_touched(outdated):
    package = outdated.lab.project / "my driver.run"
    write_installer(package, "driver", "25.5.2")
    with package.open("a") as file:
        file.write("#" * (5 << 20))
    named = {"path": package.name, "sha256": hashlib.sha256(package.read_bytes()).hexdigest()}
    outdated.configure(ssh={"user": "admin"}, driver={"packages": {"driver": named}})
    done = outdated.step_passes("driver")
    assert "driver 25.5.2" in done.stdout and "uploading my driver.run" in done.stderr
    private = outdated.lab.path("head", f"{outdated.plan.head.folder}.host")
    assert (private / "driver-installer.log").exists() and not (private / "packages").exists()
    package.unlink()
    before = installs(outdated), boot_id(outdated)
    assert output_of(outdated.step("driver")) == ""
    assert (installs(outdated), boot_id(outdated)) == before


def test_a_failed_installer_is_quoted_and_tried_again(outdated):
    with faults(outdated, "head installer-fails"):
        assert "Dkms install failed" in outdated.step_refuses("driver").stderr
    assert "driver 25.5.2" in outdated.step_passes("driver").stdout
    assert [line.split()[0] for line in installs(outdated)] == ["firmware", "driver", "driver"]


def cut_off(cluster, moment):
    """Runs the step until the moment comes, then ends it as a cancelled `up` would."""
    with cluster.start_step("driver") as step:
        try:
            eventually(moment)
        finally:
            step.kill()


def test_an_installer_outlives_a_cancelled_run_and_the_next_waits_for_it(outdated):
    with faults(outdated, "head slow-installer 3"):
        cut_off(outdated, lambda: installs(outdated))
    assert "driver 25.5.2, firmware 7.8.0.7.220" in outdated.step_passes("driver").stdout
    assert [line.split()[0] for line in installs(outdated)] == ["firmware", "driver"]


def test_a_power_cut_in_an_install_is_finished(outdated):
    with faults(outdated, "head slow-installer 30"):
        cut_off(outdated, lambda: installs(outdated))
        outdated.power_cycle("head")
    assert "driver 25.5.2, firmware 7.8.0.7.220" in outdated.step_passes("driver").stdout


def test_a_run_that_is_cut_off_in_the_reboot_is_finished_without_another(outdated):
    before, mark = boot_id(outdated), outdated.lab.path("head", "/run/lab/up")
    cut_off(outdated, lambda: not mark.exists())
    eventually(lambda: outdated.lab.run(["ssh", "root@192.0.2.11", "docker", "version"]).returncode == 0)
    rebooted = boot_id(outdated)
    assert "driver 25.5.2, firmware 7.8.0.7.220" in outdated.step_passes("driver").stdout
    assert before != rebooted == boot_id(outdated) and len(installs(outdated)) == 2


def test_without_consent_to_reboot_the_run_after_a_manual_one_only_verifies(outdated):
    outdated.configure(driver={"allow": ["install"]}, checks={"waive": ["driver-reboot"]})
    before = boot_id(outdated)
    for _ in range(2):
        assert "Reboot the host, then run `pulumi up` again" in outdated.step_refuses("driver").stderr
    assert boot_id(outdated) == before
    outdated.power_cycle("head")
    assert "driver 25.5.2" in outdated.step_passes("driver").stdout
    assert len(installs(outdated)) == 2

    with faults(outdated, "head card-alarm 2"):
        assert "NPU 2 reports health Alarm" in outdated.step_refuses("fabric").stderr
    assert output_of(outdated.step("fabric")) == ""


@pytest.fixture(scope="module")
def serving(deploy_for_module):
    """One card serves on an old driver. The first test brings the shipped one."""
    old = {"version": "25.2.0", "firmware": None, "packages": None}
    config = stack_config("ascend", hosts=hosts(1), driver=old, model={"path": "/data/small", "source": None})
    config["serve"] = {"parallel": {"tensor": 1}, "env": {"LAB_START_SECONDS": 0.3}}
    cluster = deploy_for_module(config)
    cluster.lab.fault("head", "driver-version", "25.2.0")
    cluster.up()
    return cluster


def test_a_driver_change_reboots_the_host_that_its_review_names(serving):
    serving.configure(driver=stack_config("ascend")["driver"] | CONSENT)
    events = json.loads(serving.lab.run([*PULUMI, "preview", "--json"], check=True).stdout)["diagnostics"]
    review = holds(serving, "driver.allow: (not set) -> [install, reboot]")

    assert "driver.version: 25.2.0 -> 25.5.2" in review
    assert "Changes the driver on head, and reboots it." in review
    previewed = [review_in(event["message"]) for event in events if "Change review" in event["message"]]
    assert previewed == [review]


def test_containers_stay_stopped_until_a_change_is_finished(serving):
    cluster, installed = serving, installs(serving)
    own = cluster.plan.head.container.name

    def running():
        return cluster.lab.on("head", ["docker", "ps", "--format", "{{.Names}}"]).stdout.split()

    cluster.lab.fault("head", "driver-version", "25.2.0")
    exporter = f"import glob; kept = open(*glob.glob('/dev/*_manager')); {IDLE}"
    with (
        container(cluster, "head", "idle", IDLE, "--device", "/dev/davinci_manager"),
        container(cluster, "head", "exporter", exporter, "--volume", "/dev:/dev"),
    ):
        for step in ("checks", "driver"):
            refusal = cluster.step_refuses(step).stderr
            assert "Run `docker stop idle`" in refusal and "is open in the container exporter" in refusal
        assert cluster.ask() and installs(cluster) == installed

    with faults(cluster, "head installer-fails"):
        assert "Dkms install failed" in cluster.step_refuses("driver").stderr
    assert running() == []
    cluster.power_cycle("head")
    assert own not in running()

    assert "driver change is still unfinished" in cluster.cli("stop", check=True).stdout
    assert "unfinished driver change" in cluster.cli("start").stderr
    assert "stopped on purpose" in cluster.up()
    cluster.cli("start", check=True)
    assert cluster.ask()
    assert sorted(running()) == [own, f"{own}-starter"]
    cluster.unchanged()
