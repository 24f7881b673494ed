"""What must hold for every shipped stack, after its first `up` and after `destroy`."""

from lab import tools


def assert_serves_as_planned(cluster, printed, added_flags=()):
    plan, outputs = cluster.plan, cluster.outputs()
    assert "loading weights" in printed
    assert ("Upgrade to 3.131" in printed) == (tools.cli_version() < (3, 131))
    assert (outputs["url"], outputs["model"]) == (plan.url, plan.spec.model.served_name)
    assert outputs["nodes"] == {node.name: node.role for node in plan.nodes}
    assert '"choices"' in cluster.lab.run(["sh", "-c", outputs["curl"]], check=True).stdout
    [start] = cluster.starts("head")
    planned = [*plan.head.argv[1:], *added_flags, "--middleware", "vllm_cluster_guard.Guard"]
    assert start["argv"][-len(planned) :] == planned
    assert start["env"]["GLOO_SOCKET_IFNAME"].startswith("eth")
    cluster.unchanged("--refresh")


def assert_destroy_leaves_nothing(cluster):
    lab, plan = cluster.lab, cluster.plan

    cluster.destroy()

    for node in plan.nodes:
        assert cluster.containers(node.name) == []
        assert not lab.path(node.name, "/var/lib/vllm-cluster").exists()
        assert lab.path(node.name, f"{node.weights}/config.json").exists()
        assert lab.on(node.name, ["docker", "image", "inspect", plan.spec.container.image]).stdout
        assert "vllm" not in lab.on(node.name, ["ps", "-eo", "args"]).stdout
