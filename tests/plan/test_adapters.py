"""What a stack's adapters and task become: flags, mounts and the steps' requests."""

import json

import pytest

from lab.configs import emulated_config, hosts, plan_of, replicas_config, stack_plan_of
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.contract.codec import from_json, to_json
from vllm_cluster.contract.launch import Launch
from vllm_cluster.plan.requests import checks, weights
from vllm_cluster.spec import SpecError


def plan(adapters, **sections):
    return plan_of(merge_patch(emulated_config(), {"model": {"adapters": adapters}} | sections))


def test_names_and_paths_reach_vllm_as_they_are_written():
    name, path = '-a=b, "c" 文', "/lora/x=y,z"
    head, worker = plan({name: path}).nodes

    assert json.loads(head.argv[head.argv.index("--lora-modules") + 1]) == {"name": name, "path": path}
    assert "--enable-lora" in head.argv and "--enable-lora" in worker.argv
    assert from_json(Launch, to_json(head.launch)) == head.launch


def test_the_order_of_adapters_changes_nothing():
    one, other = plan({"a": "/a", "b": {"path": "/b"}}), plan({"b": "/b", "a": "/a"})
    assert one.revision == other.revision and weights.request(one) == weights.request(other)
    assert other.spec.model.names == ["small", "a", "b"]


MOVED = {"hosts": [hosts(2)[0], hosts(2)[1] | {"modelPath": "/disk/small"}]}


@pytest.mark.parametrize(
    ("path", "sections", "inside", "on_worker", "mounts"),
    [
        ("/lora/a", {}, "/lora/a", "/lora/a", ["/lora/a"]),
        ("/lora/a", MOVED, "/lora/a", "/lora/a", ["/lora/a"]),
        ("/lora/a", {"container": {"mounts": ["/lora:/in"]}}, "/in/a", "/lora/a", []),
        ("/models/small/a", MOVED, "/models/small/a", "/disk/small/a", []),
        ("/hub/models--a/snapshots/1", {}, *["/hub/models--a/snapshots/1"] * 2, ["/hub"]),
    ],
)
def test_where_an_adapter_lies(path, sections, inside, on_worker, mounts):
    before, after = plan({}, **sections), plan({"a": path}, **sections)
    request = weights.request(after)

    added = [one for one in after.nodes[1].container.mounts if one not in before.nodes[1].container.mounts]
    assert [(one.source, one.read_only) for one in added] == [(source, True) for source in mounts]
    assert (request.adapters[0].in_container, request.hosts[1].adapters) == (inside, {"a": on_worker})
    assert checks.request(after).hosts[1].mounts == ["/etc/localtime"]


@pytest.mark.parametrize(
    ("adapters", "args", "said"),
    [
        ({"a": "/a"}, {"lora_modules": "b=/b"}, "serve.args.lora-modules: model.adapters names adapters too"),
        ({"a": "/a"}, {"no-enable-lora": True}, "serve.args.enable-lora: "),
        ({"small": "/a"}, {}, "model.adapters.small: this is also the model's own name"),
        ({"a": "a"}, {}, "model.adapters.a.path: `a` is not an absolute path"),
        ({"a": "/"}, {}, "cannot hold an adapter"),
        ({"a": {"paht": "/a"}}, {}, "model.adapters.a.paht: .*path"),
        ({"a\nb": "/a"}, {}, "on one line"),
    ],
)
def test_refusals(adapters, args, said):
    with pytest.raises(SpecError, match=said):
        plan(adapters, serve={"args": args})


def test_modules_that_are_set_by_hand_stay():
    argv = plan({}, serve={"args": {"lora-modules": ["b=/b"]}}).head.argv
    assert argv[argv.index("--lora-modules") + 1] == "b=/b"


def test_two_models_cannot_share_an_adapters_name():
    adapters = {"adapters": {"sql": "/a"}}
    assert stack_plan_of(replicas_config(model=adapters)).models == ["small", "sql"]
    with pytest.raises(SpecError, match="model: clients ask for sql"):
        stack_plan_of(
            replicas_config(model=adapters, groups={"second": {"model": {"path": "/b"} | adapters}})
        )
