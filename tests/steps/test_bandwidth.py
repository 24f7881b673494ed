"""Which links the fabric test measures, and what it makes of the figures."""

from collections import Counter
from dataclasses import replace

import pytest

from lab.configs import replicas_config, stack_config, stack_plan_of
from tests.steps.fake import FakeHost
from vllm_cluster.agent.fabric import load, survey
from vllm_cluster.contract.checks import SuperNode
from vllm_cluster.contract.fabric import TCP, FabricHost, Port, Ring, Survey
from vllm_cluster.contract.target import Ssh
from vllm_cluster.plan.requests.bandwidth import rings
from vllm_cluster.remote import Fleet
from vllm_cluster.steps.bandwidth import measure
from vllm_cluster.steps.bandwidth.links import links_of, rounds
from vllm_cluster.steps.bandwidth.verdicts import Measured, judge

NIC = Port("eth0", TCP, "")


def rail(number=0, **changes):
    return replace(Port(f"mlx5_{number}", "ib_write_bw", "", rate=400), **changes)


def ring_of(names, **options):
    return Ring([FabricHost(name, Ssh(name), "/", "nvidia", name, [0], {}) for name in names], **options)


def links(**ports):
    surveys = {
        name: Survey(own[0], []) if own[0].tool == TCP else Survey(NIC, own) for name, own in ports.items()
    }
    return links_of(ring_of(ports), surveys, print)


def causes(found, *figures, errors=()):
    results = [Measured(link, gbit) for link, gbit in zip(found, figures, strict=True)]
    return [verdict.cause for verdict in judge(results, dict(errors))]


@pytest.mark.parametrize("count", [2, 3, 8, 33, 64])
def test_every_port_sends_and_receives_once_and_more_hosts_take_no_more_rounds(count):
    found = links(**{f"h{number}": list(map(rail, range(8))) for number in range(count)})
    turns = rounds(found)

    for side in (0, 1):
        assert len({str(link[side]) for link in found}) == len(found) == 8 * count
    assert sorted(index for turn in turns for index in turn) == list(range(len(found)))
    assert len(turns) <= 3 * 8
    for turn in turns:
        assert max(Counter(end.host for index in turn for end in found[index].ends).values()) == 1


def test_cables_without_a_switch_are_followed_by_their_subnets():
    def two(*subnets):
        return [rail(number, networks=[subnet]) for number, subnet in enumerate(subnets)]

    found = links(a=two("ab", "ca"), b=two("bc", "ab"), c=two("ca", "bc"))

    assert list(map(str, found)) == [
        f"{one}'s mlx5_0 to {other}'s mlx5_1" for one, other in ("ab", "bc", "ca")
    ]


def test_an_adapter_for_storage_is_left_out():
    found = links(a=[rail(0), rail(1, spare=True, rate=25)], b=[rail(0), rail(1, spare=True, rate=25)])

    assert {end.port.name for link in found for end in link.ends} == {"mlx5_0"}


@pytest.mark.parametrize(("forces_roce", "name"), [(False, "eth0"), (True, "npu0")])
def test_a_super_node_uses_its_ports_only_when_told_to(forces_roce, name):
    surveys = {host: Survey(NIC, [rail(name="npu0")], SuperNode(1, place)) for place, host in enumerate("ab")}

    found = links_of(ring_of("ab", forces_roce=forces_roce), surveys, print)

    assert {link.source.port.name for link in found} == {name}


@pytest.mark.parametrize(
    ("port", "figures"),
    [
        (rail(), (392, 370)),
        (rail(rate=200, pcie=128, pcie_max=128), (92.6, 111)),
        (replace(NIC, rate=1), (0.94, 0.93)),
        (replace(NIC, rate=200), (24, 31)),
        (NIC, (9, 7)),
    ],
    ids=["NDR", "DGX Spark", "gigabit", "TCP cannot fill it", "virtual"],
)
def test_healthy_figures_pass(port, figures):
    assert causes(links(a=[port], b=[port]), *figures) == ["", ""]


@pytest.mark.parametrize(
    ("port", "figures", "words"),
    [
        (rail(), (196, 196), "a's mlx5_0 or b's mlx5_0 is slow"),
        (rail(), (196, 392), "Check the path between them"),
        (rail(pcie=256, pcie_max=512), (210, 210), "a's mlx5_0 has a PCIe link of 256 Gbit/s"),
        (replace(NIC, rate=25), (12, 12), "a's eth0 or b's eth0 is slow"),
        (NIC, (0.1, 0.1), "a's eth0 or b's eth0 is slow"),
    ],
)
def test_two_hosts_are_held_to_their_ports_rate(port, figures, words):
    assert words in causes(links(a=[port], b=[port]), *figures)[0]


def test_neighbours_show_who_is_at_fault():
    four = links(**dict.fromkeys("abcd", (NIC,)))

    assert [cause.partition(" is slow")[0] for cause in causes(four, 9, 4, 4, 9)] == [
        "",
        *["c's eth0"] * 2,
        "",
    ]
    assert "b's eth0 counted 7 errors" in causes(four, 9, 4, 9, 9, errors={("b", "eth0"): 7})[1]
    assert "Every link is slow" in causes(four, 0.1, 0.1, 0.1, 0.1)[0]


def test_a_port_below_the_others_rate_is_named_whatever_tcp_reaches():
    found = links(a=[replace(NIC, rate=100)], b=[replace(NIC, rate=50)])

    assert "b's eth0 runs at 50 Gbit/s, and other ports at 100" in causes(found, 24, 24)[0]


def test_a_link_that_was_slow_only_in_company_passes():
    ring, figures = ring_of("abcd"), {"a": [200, 390], "b": [390], "c": [200, 391], "d": [390]}
    answers = {survey.read: Survey(NIC, [rail()]), load.receive: 1}
    answers[load.send] = lambda host, **_: figures[host.name].pop(0)
    fleet = Fleet(FakeHost(host, answers) for host in ring.hosts)

    assert [(one.gbit, one.ok) for one in measure(ring, fleet, print)] == [
        (gbit, True) for gbit in (390, 390, 391, 390)
    ]
    assert all(host.called.count(load.receive) == host.called.count(load.stop) for host in fleet)


def test_replicas_have_no_link_and_prefill_has_one_to_decode():
    replicas, paired = stack_plan_of(replicas_config()), stack_plan_of(stack_config("prefill-decode"))

    assert rings(replicas, replicas.groups) == []
    [ring] = rings(paired, paired.groups)
    assert {host.name for host in ring.hosts} == {node.name for plan in paired.groups for node in plan.nodes}
    assert rings(paired, paired.groups[:1]) == [ring]
