import pytest

from lab.configs import emulated_config, plan_of
from vllm_cluster.plan.digest import digest


@pytest.mark.parametrize(
    "parallel", [{}, {"data": 3}, {"pipeline": 3}, {"pipeline": 3, "backend": "ray"}], ids=str
)
def test_a_revision_is_the_digest_of_all_launches(parallel):
    args = {"additional-config": {"members": [], "é": {"z": 1.5, "a": "}"}}}
    plan = plan_of(emulated_config(3 if parallel else 1) | {"serve": {"parallel": parallel, "args": args}})
    assert plan.revision == digest([node.launch for node in plan.nodes], without="revision")
