"""What is removed before containers are made, and what a state that does not know the hosts is told."""

import pytest

pytestmark = pytest.mark.lab

UNKNOWN = "worker: runs this cluster already, but this state does not know of it"


def test_a_container_that_pulumi_will_not_make_again_is_kept(cluster):
    before, image = cluster.container_id("worker"), cluster.plan.spec.container.image
    cluster.lab.on("worker", ["docker", "tag", image, "kept"])
    cluster.lab.on("worker", ["docker", "import", "-", image], input="\0" * 1024)
    try:
        cluster.step_passes("handover")
    finally:
        cluster.lab.on("worker", ["docker", "tag", "kept", image])

    assert cluster.container_id("worker") == before
    assert cluster.ask(rank=1)


def test_only_a_preview_from_an_empty_state_warns_of_the_running_service(cluster):
    assert UNKNOWN not in cluster.unchanged()
    cluster.pulumi("stack", "rm", "--force", "--yes", "--preserve-config")
    cluster.lab.run(["pulumi", "stack", "init", cluster.stack], check=True)

    assert UNKNOWN in cluster.preview()
