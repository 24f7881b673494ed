"""Saved plans, colleagues, `up --replace` and `destroy`: what Pulumi itself makes of our resources."""

import json
import re
import shutil
import subprocess

import pytest

from lab.configs import emulated_config
from lab.deployment import PULUMI, UP, eventually, output_of
from tests.deployment import faults

pytestmark = pytest.mark.lab

PLANS = {"PULUMI_EXPERIMENTAL": "true"}


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    return deploy_for_module(emulated_config(1, start_seconds=0.3))


def save_plan(cluster):
    argv = [*PULUMI, "preview", "--diff", "--save-plan", "plan.json"]
    return output_of(cluster.lab.run(argv, env=PLANS, check=True))


def apply_plan(cluster):
    printed = output_of(cluster.lab.run([*UP, "--plan", "plan.json"], env=PLANS, check=True))
    assert cluster.ask()
    return printed


def urn_of(cluster, suffix):
    argv = [*PULUMI, "stack", "export"]
    resources = json.loads(cluster.lab.run(argv, check=True).stdout)["deployment"]["resources"]
    return next(one["urn"] for one in resources if one["custom"] and one["urn"].endswith(suffix))


def new_key(cluster, only):
    """The operator logs in with another key from now on."""
    key = cluster.lab.ssh_dir / "id_ed25519"
    key.unlink()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    authorized = cluster.lab.on("head", "sshd -T | sed -n 's/^authorizedkeysfile //p'").stdout.split()[0]
    script = f'cd ~root && cat {">" if only else ">>"} "$0"'
    cluster.lab.on("head", ["bash", "-c", script, authorized], input=key.with_suffix(".pub").read_text())


def test_a_saved_plan_applies_for_a_first_up_a_repair_and_a_new_container(cluster):
    save_plan(cluster)
    apply_plan(cluster)

    cluster.lab.on("head", ["docker", "stop", cluster.node("head").container.name])
    assert "head: drift: the container is exited" in save_plan(cluster)
    apply_plan(cluster)

    cluster.configure(container={"ulimits": {"nofile": 4096}})
    assert "drift" not in save_plan(cluster).lower()
    apply_plan(cluster)


def test_undoing_a_failed_move_of_the_folder_keeps_the_service(cluster):
    starts, folder = len(cluster.starts()), cluster.node("head").folder
    with cluster.configured(stateDir="/srv/moved", container={"mounts": ["/absent:/more"]}):
        assert "/absent" in cluster.up_fails()
        moved = cluster.node("head").folder

    cluster.up()

    assert cluster.ask() and len(cluster.starts()) == starts
    assert cluster.lab.path("head", folder).exists() and not cluster.lab.path("head", moved).exists()


def test_a_colleague_sees_no_diff_and_applies_a_plan_that_was_made_without_ssh(cluster):
    lab = cluster.lab
    new_key(cluster, only=False)
    (lab.ssh_dir / "config").write_text("StrictHostKeyChecking yes\n")
    cluster.unchanged()

    new_key(cluster, only=True)
    with cluster.configured(observe=False, serve={"args": {"max-num-seqs": 7}}):
        with faults(cluster, "head partition"):
            printed = save_plan(cluster)
        apply_plan(cluster)
    assert "cluster-fabric" not in printed
    assert "7" in cluster.starts()[-1]["argv"]
    cluster.configure(serve={"args": {"max-num-seqs": 7}})


def test_a_warning_is_not_repeated_and_an_error_comes_first(cluster):
    cluster.lab.on("head", "echo ' ' >> /models/small/config.json")
    assert "serves the old ones" in cluster.up()

    with cluster.configured(serve={"args": {"max-num-sqes": 1}}):
        printed = cluster.up_fails()

    assert "serves the old ones" not in printed
    assert "max-num-sqes" in re.search(r"error: .*", printed)[0]


def test_replacing_any_command_that_has_a_delete_leaves_the_service_alone(cluster):
    if not cluster.starts():
        cluster.up()
    new_key(cluster, only=True)
    starts, container = len(cluster.starts()), cluster.container_id("head")
    urns = [urn_of(cluster, suffix) for suffix in ("-folder", "-removal", "-destroy-check", "-endpoint")]

    printed = cluster.pulumi("up", "--yes", "--skip-preview", *(f"--replace={urn}" for urn in urns))

    assert "4 replaced" in printed
    assert cluster.ask()
    assert (len(cluster.starts()), cluster.container_id("head")) == (starts, container)
    cluster.unchanged()


def test_destroy_waits_for_an_up_names_a_dead_host_and_needs_no_old_key(cluster, tmp_path):
    lab, destroy = cluster.lab, [*PULUMI, "destroy", "--yes", "--skip-preview", "--stack", cluster.stack]
    other = shutil.copytree(lab.project, tmp_path / "other", symlinks=True)

    def refused():
        done = lab.run(destroy, cwd=other)
        assert done.returncode != 0 and "deleted" not in output_of(done)
        return output_of(done)

    cluster.configure(serve={"env": {"LAB_START_SECONDS": 12}})
    up = lab.popen(UP, stdout=subprocess.DEVNULL)
    eventually(lambda: cluster.phase() == "starting")
    assert "head: another operator is changing this cluster" in refused()
    assert up.wait() == 0

    with faults(cluster, "head partition"):
        assert "run `vllm-cluster forget head`" in refused()

    new_key(cluster, only=True)
    cluster.destroy()
    assert cluster.containers("head") == []
    assert not lab.path("head", "/var/lib/vllm-cluster").exists()
