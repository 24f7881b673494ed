"""The review's prediction, held against what `up` then did."""

import re

import pytest
import yaml

from lab.configs import emulated_config, hosts
from lab.deployment import UP, eventually, output_of
from tests.lab.review_tools import FIRST, SECOND, holds, review_in
from tests.support import ROOT

pytestmark = pytest.mark.lab

ROTATED = "apiKey: (secret) -> (another secret)"
BAD = {"env": {"LAB_FAIL_START": "crash"}}


def workflow_step(cluster, job, id):
    steps = yaml.safe_load((ROOT / "examples/review.yml").read_text())["jobs"][job]["steps"]
    script = next(step["run"] for step in steps if step.get("id") == id)
    env = {"STACK": cluster.stack, "PULUMI_EXPERIMENTAL": "true"}
    return output_of(cluster.lab.run(["bash", "-eo", "pipefail", "-c", script], env=env, check=True))


def rolls_back(cluster, *options, **sections):
    """Returns the review, once the old service answers again."""
    with cluster.configured(**sections):
        failed = cluster.lab.run([*UP, *options])
        again = review_in(cluster.pulumi("preview"))
    review = review_in(output_of(failed))
    assert failed.returncode and "Traceback" not in output_of(failed), output_of(failed)
    assert review[-1].startswith("If it fails: rolls back to what serves now")
    assert [line for line in again if " -> " in line] == [
        line for line in review if " -> " in line and ROTATED not in line
    ]
    assert not any("Drift:" in line for line in again)
    eventually(lambda: cluster.phase() == "serving")
    return review


@pytest.mark.long
def test_each_kind_of_change_does_what_its_review_says(deploy):
    cluster = deploy(emulated_config(2, start_seconds=0.3))
    cluster.configure(hosts=hosts(1), serve={"parallel": {"data": 1}})
    assert holds(cluster)[0].startswith("A first deployment: small")
    outputs = cluster.outputs()

    cluster.configure(serve={"args": {"max-num-seqs": 8}, "env": {"NOTE": "a b"}})
    workflow_step(cluster, "review", "preview")
    edits = "serve.args.max-num-seqs: (not set) -> 8", 'serve.env.NOTE: (not set) -> "a b"'
    review = holds(cluster, *edits, up=lambda: workflow_step(cluster, "apply", "up"))
    assert review == review_in((cluster.lab.project / "review.md").read_text())
    cluster.pulumi("config", "rm", "observe")
    assert re.match(r"Downtime: about \d+ s .* draining for up to 30 s", review[-2])
    assert review_in(cluster.pulumi("preview", "--expect-no-changes")) == []

    cluster.pulumi("config", "set", "--secret", "apiKey", FIRST)
    review = rolls_back(cluster, "--continue-on-error", serve={"port": 8001, **BAD}, model={"name": "other"})
    assert review[-1].endswith("which asks for no key.") and cluster.ask()
    assert cluster.outputs() == outputs
    cluster.api_key = FIRST
    holds(cluster, "apiKey: (not set) -> (secret)")

    cluster.set_secret("apiKey", SECOND)
    cluster.configure(serve={"timeouts": {"drain": 20}})
    review = holds(cluster, "serve.timeouts.drain: 30 -> 20", ROTATED)
    assert "Downtime: none." in review and cluster.ask()

    cluster.lab.on("head", "docker tag vllm-cluster-lab:cpu other:1; cp -r /models/small /models/other")
    change = {
        "container": {"image": "other:1", "mounts": ["/etc/lab:/seen:ro"]},
        "model": {"path": "/models/other"},
    }
    cluster.set_secret("apiKey", FIRST)
    assert rolls_back(cluster, serve=BAD, **change)[-1].endswith("but with the new apiKey.")
    assert cluster.ask()
    assert (cluster.outputs()["model"], cluster.outputs()["apiKey"]) == ("small", FIRST)
    assert "Downtime: none." in holds(cluster)
    cluster.configure(**change)
    holds(
        cluster,
        "container.image: vllm-cluster-lab:cpu -> other:1",
        "container.mounts: (not set) -> [/etc/lab:/seen:ro]",
        "model.path: /models/small -> /models/other",
    )

    cluster.configure(hosts=hosts(2), serve={"parallel": {"data": 2}})
    holds(cluster, "hosts: [head] -> [head, worker]")

    cluster.lab.on("worker", ["docker", "rm", "-f", cluster.node("worker").container.name])
    assert holds(cluster)[0] == "Drift: worker: the container is not on the host"

    cluster.cli("stop", check=True)
    cluster.configure(serve={"restartBudget": 3})
    assert "Downtime: none, as the stack is stopped." in holds(cluster, "serve.restartBudget: 5 -> 3")
    cluster.configure(hosts=hosts(1), serve={"parallel": {"data": 1}})
    assert "Cleans worker afterwards, and no longer uses it." in holds(
        cluster, "hosts: [head, worker] -> [head]"
    )
    assert cluster.ask() and cluster.outputs()["nodes"] == {"head": "head"}
