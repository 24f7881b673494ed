"""The checks that see a known failure beforehand, and the reading of the kernel's log."""

from types import SimpleNamespace

import pytest

from lab.configs import plan_of, stack_config
from tests.steps.fake import FakeHost
from vllm_cluster.agent.accelerators.ascend import pitfalls as ascend
from vllm_cluster.agent.accelerators.nvidia import facts as nvidia_facts
from vllm_cluster.agent.accelerators.nvidia import pitfalls as nvidia
from vllm_cluster.agent.facts import kernel
from vllm_cluster.agent.host.shell import Result
from vllm_cluster.agent.preflight import pitfalls as on_host
from vllm_cluster.contract.cards import Card, Cards
from vllm_cluster.contract.checks import RoceLink
from vllm_cluster.plan.requests.preflight import request
from vllm_cluster.remote import Fleet
from vllm_cluster.steps import pitfalls


def card(name):
    return Card(0, name, "OK", 1, 1)


@pytest.mark.parametrize(
    ("tag", "chip", "levels"),
    [
        ("v0.18.0", "910B3", []),
        ("v0.18.0-310p-openeuler", "310P3", []),
        ("glm5-a3", "Ascend910", []),
        ("v0.18.0", "310P3", ["error"]),
        ("v0.18.0-310p", "910B4-1", ["error"]),
        ("v0.18.0-openeuler", "Ascend910", ["warning"]),
        ("v0.9.1", "Ascend910", []),
        ("v0.18.0-ours", "310P3", []),
        ("v0.18.0-a5", "910B3", []),
    ],
)
def test_the_images_chip(tag, chip, levels):
    image = f"registry.example/vllm-ascend:{tag}"
    assert [found.level for found in ascend.check_chip(image, [card(chip)], False)] == levels
    assert all(found.level == "warning" for found in ascend.check_chip(image, [card(chip)], True))


@pytest.mark.parametrize(
    ("name", "driver", "warns"),
    [
        ("GeForce RTX 4090", "525.105.17", True),
        ("GeForce RTX 4090", "550.40", False),
        ("H800", "525.105.17", False),
    ],
)
def test_forward_compatibility(name, driver, warns):
    found = nvidia.check_forward_compatibility({"CUDA_VERSION": "12.4.1"}, Cards(driver, [card(name)]))
    assert bool(list(found)) == warns


@pytest.mark.parametrize(
    ("line", "privileged", "refused"),
    [
        ("no-cgroups = true", False, True),
        ("#no-cgroups = true", False, False),
        ("no-cgroups = true", True, False),
    ],
)
def test_no_cgroups(monkeypatch, tmp_path, line, privileged, refused):
    (tmp_path / "config.toml").write_text(f"[nvidia-container-cli]\n{line}\n")
    monkeypatch.setattr(nvidia, "TOOLKIT_CONFIG", tmp_path / "config.toml")
    assert (
        bool(list(nvidia.check_cgroups(SimpleNamespace(privileged=privileged, cdi=False), False))) == refused
    )


@pytest.mark.parametrize(
    ("more_routes", "env", "warns"),
    [([], {}, True), (["198.18.0.0/16"], {}, False), ([], {"NCCL_CROSS_NIC": "0"}, False)],
)
def test_rails(more_routes, env, warns):
    links = [
        RoceLink(f"mlx5_{n}", [], [f"198.18.{n}.1"], [f"198.18.{n}.0/24", *more_routes], []) for n in (0, 1)
    ]
    assert bool(list(nvidia.check_rails(env, links))) == warns


@pytest.mark.parametrize(
    ("ports", "ray", "warns"),
    [("1024\t65535", True, True), ("32768\t60999", True, False), ("1024\t65535", False, False)],
)
def test_rays_ports(monkeypatch, ports, ray, warns):
    monkeypatch.setattr(on_host, "text_of", lambda path: ports)
    assert bool(on_host.check("cpu", {}, [], ray, True)) == warns


def found_in(stack, config=None, image_env=None, reaches=True, **sections):
    asked = request(plan_of(stack_config(stack, **sections)))
    answers = {on_host.check: [], ascend.roce_address: "192.0.2.99", ascend.reaches: reaches}
    fleet = Fleet(FakeHost(host, answers) for host in asked.hosts)
    return [found.check for found in pitfalls.check(asked, fleet, image_env or {}, config or {})]


def test_gpt_oss_needs_its_vocabulary():
    model, variable = {"model_type": "gpt_oss"}, {"TIKTOKEN_ENCODINGS_BASE": "/vocabulary"}
    assert found_in("h800", model) == ["vocabulary"]
    assert found_in("h800", model, variable) == found_in("h800", model, serve={"env": variable}) == []


@pytest.mark.parametrize(
    ("experts", "reaches", "ids"), [(True, False, ["npu-mesh"]), (True, True, []), (None, False, [])]
)
def test_experts_need_every_pair_of_npus(experts, reaches, ids):
    assert found_in("ascend", reaches=reaches, serve={"args": {"enable-expert-parallel": experts}}) == ids


def test_the_kernels_log_is_cut_down_to_this_runs_cards_and_processes(monkeypatch):
    kept = [
        "NVRM: Xid (PCI:0000:3b:00): 48, pid=1, DBE",
        "NVRM: Xid (PCI:0000:aa:00): 79, pid=1, a card that is no longer listed",
        "Out of memory: Killed process 7 (VLLM::Worker) total-vm:1kB",
    ]
    others = [
        "NVRM: Xid (PCI:0000:5e:00): 48, pid=1, a neighbour's card",
        "NVRM: Xid (PCI:0000:3b:00): 45, pid=1, our own kill",
        "Out of memory: Killed process 8 (postgres) total-vm:1kB",
        "Memory cgroup out of memory: Killed process 9 (python3) total-vm:1kB",
    ]
    journal = "".join(f"1767607200.250000 node kernel: {line}\n" for line in [*others, *kept])
    monkeypatch.setattr(kernel, "run", lambda argv: Result(0, journal, ""))
    buses = Result(0, "0, 00000000:3B:00.0\n1, 00000000:5E:00.0\n", "")
    monkeypatch.setattr(nvidia_facts, "run_program", lambda argv: buses)

    lines = kernel.read(SimpleNamespace(platform="nvidia", cards=[0]), 0, 1).splitlines()

    assert lines == [f"2026-01-05T10:00:00.250000Z kernel: {line}" for line in kept]
