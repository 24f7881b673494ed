"""When a failed activation holds the service, and when it puts manual containers back."""

import pytest

from vllm_cluster.remote import Fleet, HostError
from vllm_cluster.remote.session import Unreachable
from vllm_cluster.steps.activation import NotServed
from vllm_cluster.steps.takeover import taking_over

HOLD, PUT_BACK = "control:hold", "takeover:put_back"
TAKEN = {"by-hand": {"policy": "always", "running": True}}


class Host:
    name, folder = "head", "/folder"

    def __init__(self, serving=None, taken=(), refuses=None):
        self.serving, self.taken, self.refuses, self.changes = serving, dict(taken), refuses, []

    def call(self, function, **_):
        if function == self.refuses:
            raise HostError(f"{function} failed")
        if function == "takeover:stop":
            self.taken = TAKEN
        if function in (HOLD, PUT_BACK):
            self.changes.append(function)
        answers = {"takeover:pending": self.taken, "control:status": {"group": {"serving": self.serving}}}
        return answers.get(function, ["done"])


@pytest.mark.parametrize(
    ("state", "failure", "changes"),
    [
        ({}, NotServed("failed", rolled_back=False), [HOLD, PUT_BACK]),
        ({"refuses": HOLD}, NotServed("failed", rolled_back=False), []),
        ({"serving": "old"}, NotServed("failed", rolled_back=True), [PUT_BACK]),
        ({}, NotServed("failed", rolled_back=True), []),
        ({"serving": "old", "taken": TAKEN}, NotServed("failed", rolled_back=True), []),
        ({}, Unreachable("failed"), []),
    ],
    ids=["down", "hold fails", "ran beside", "ran instead", "taken earlier", "connection lost"],
)
def test_a_container_comes_back_only_where_it_cannot_clash(state, failure, changes):
    host = Host(**state)
    with pytest.raises(HostError, match=r"^failed") as raised, taking_over(Fleet([host]), ["by-hand"]):
        raise failure
    assert host.changes == changes
    assert ("`docker start by-hand`" in str(raised.value)) == (PUT_BACK not in changes)
