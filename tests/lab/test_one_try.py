"""From bare hosts to a service: one report of all that they lack, and then one `up`."""

import json
import re
import shutil

import pytest

from lab import models
from lab.configs import replicas_config, stack_config
from lab.deployment import PULUMI, output_of
from lab.hubs import Registry
from tests.deployment import faults
from vllm_cluster.agent.engine.patches import merge_patch

pytestmark = pytest.mark.lab

# A lab host, on which nothing listens there.
NOWHERE = "192.0.2.12:5999"
BARE = stack_config(
    "h800",
    ssh={"user": "admin"},
    driver={"version": "570"},
    serve={"port": 8000},
    container={"mirror": NOWHERE},
    model={"source": {"endpoint": f"http://{NOWHERE}"}},
)
CONSENT = {"driver": {"allow": ["install", "reboot"]}, "docker": {"allow": ["install"]}}


def lines(text):
    """The hosts and the id of each error."""
    return sorted(
        set(re.findall(r"^\s*(?:error: )?(?!warning)(\w[\w, ]*): .*\[([a-z-]+)\]$", text, re.MULTILINE))
    )


def installs(cluster, host):
    log = cluster.lab.path(host, "/etc/lab/installer.log")
    return log.read_text().count("install -y docker.io") if log.exists() else 0


def test_bare_hosts_get_one_report_and_serve_after_one_up(deploy):
    cluster = deploy(BARE, driver={"worker": None}, images_on=[], weights_on=[])
    lab = cluster.lab
    lab.fault("worker", "no-docker")
    docker_on_head = lab.path("head", "/run/docker.pid").read_text()
    cluster.configure(serve={"tls": {"certFile": "/data/tls.crt", "keyFile": "/data/tls.key"}})
    lacks = [
        ("head", "model-folder"),
        ("head", "mounts"),
        ("head, worker", "image"),
        ("head, worker", "model-source"),
    ]
    lacks += [("worker", "docker"), ("worker", "driver-version")]

    checked, refused = cluster.cli("check"), cluster.up_fails()

    assert checked.returncode == 1 and lines(checked.stdout) == lines(refused) == lacks
    assert "no driver is installed. `up` can install 570" in refused and "Nothing was changed" in refused
    assert "the running kernel's headers" in refused
    assert "correct serve.tls.certFile" in refused and "container.mounts" not in refused
    assert "add `install` to docker.allow" in refused
    rows = {words[0]: words[1:] for words in map(str.split, checked.stdout.splitlines()) if len(words) == 3}
    assert rows["driver-version"] == ["ok", "error"]
    assert rows["docker-version"] == rows["container-toolkit"] == ["ok", "skipped"]

    # A preview that has to refuse says all of it, too. So does an `up` that cannot log in to one host.
    with cluster.configured(model={"source": None}):
        previewed = {check for _, check in lines(output_of(lab.run([*PULUMI, "preview"])))}
    assert previewed == {"mounts", "image", "model-path", "docker", "driver-version"}
    with faults(cluster, "worker password-only"):
        assert lines(cluster.up_fails()) == [*lacks[:2], ("worker", "ssh")]

    lab.mend("worker", "no-headers")
    for host in lab.hosts:
        lab.on(host, ["install", "-d", "-o", "admin", BARE["model"]["path"]])
    models.install(lab.path("head", BARE["model"]["path"]), BARE["model"]["path"])
    shutil.copy(lab.build_image(), lab.path("worker", "/data/image.tar"))
    cluster.replace_config(merge_patch(BARE, CONSENT | {"container": {"archive": "/data/image.tar"}}))
    report = json.loads(cluster.cli("check", "--json").stdout)
    assert report["ok"] and report["hosts"]["worker"]["driver-version"] == "warning", report

    printed = cluster.up()

    assert cluster.ask()
    assert "Installs Docker on worker, from" in printed
    assert lab.on("worker", ["systemctl", "is-enabled", "docker"]).stdout == "enabled\n"
    assert (installs(cluster, "head"), installs(cluster, "worker")) == (0, 1)
    assert lab.path("head", "/run/docker.pid").read_text() == docker_on_head
    assert "Change review" not in cluster.unchanged()


@pytest.mark.long
def test_a_host_that_groups_and_a_router_share_gets_docker_once(deploy):
    second = {
        "hosts": ["head"],
        "serve": {"port": 8001, "ports": {"group": 13171, "rpc": 13172, "master": 13173, "ray": 13174}},
    }
    config = replicas_config(
        groups={"second": second}, router={"hosts": ["head", "worker"]}, ssh={"user": "admin"}
    )
    cluster = deploy(config | {"docker": CONSENT["docker"]})
    lab = cluster.lab
    saved = lab.path("head", "/data/images.tar")
    lab.on("head", "docker save -o /data/images.tar $(docker images --format '{{.Repository}}:{{.Tag}}')")
    saved.chmod(0o644)
    cluster.configure(container={"archive": "/data/images.tar"}, router={"archive": "/data/images.tar"})
    lab.fault("head", "no-docker")
    lab.fault("worker", "no-docker")

    printed = cluster.up()

    assert cluster.ask() and "Installs Docker on head and worker" in printed
    assert (installs(cluster, "head"), installs(cluster, "worker")) == (1, 1)

    lab.fault("head", "docker-stopped")
    printed = cluster.up()
    assert "Starts Docker on head" in printed
    assert cluster.ask() and installs(cluster, "head") == 1
    assert "Change review" not in cluster.unchanged()


def test_the_registry_is_asked_for_an_image_that_no_host_has_and_the_platform_is_checked(deploy):
    cluster = deploy(stack_config("ascend-single"), driver={"head": None}, pulumi=False)

    def found(**keys):
        with cluster.configured(**keys):
            findings = json.loads(cluster.cli("check", "--json").stdout)["findings"]
        return {one["check"]: (one["level"], one["message"]) for one in findings}

    [(level, message)] = found().values()
    assert level == "error" and "no driver is installed. `up` can install" in message
    [(check, (_, message))] = found(platform="nvidia", driver=None, fabric=None).items()
    assert check == "platform" and "Set platform to ascend" in message

    with Registry(cluster.lab, "reader", "secret") as registry:
        image = {"image": f"{registry.address}/engine:1"}
        level, message = found(container=image)["image"]
        assert level == "error" and "no basic auth" in message
        assert found(container=image | {"registryUser": "reader"})["image"][0] == "warning"
    assert "connection refused" in found(container=image | {"registryUser": "reader"})["image"][1]
