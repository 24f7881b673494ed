"""Hosts against each other."""

from vllm_cluster.steps import between_hosts


def test_the_host_that_differs_from_most_is_named():
    [found] = between_hosts.differences({"a": {"mtu": 1500}, "b": {"mtu": 9000}, "c": {"mtu": 9000}})
    assert (found.host, found.check) == ("a", "mtu")


def test_two_cards_with_one_address():
    facts = {"a": {"npus": [[0, "192.0.2.1"], [1, None]]}, "b": {"npus": [[4, "192.0.2.1"], [5, None]]}}
    [found] = between_hosts.duplicate_card_addresses(facts)
    assert "NPU 4 has the address 192.0.2.1, and so has a's NPU 0" in found.message
    assert between_hosts.ping_pairs("b", ["a", "b"], facts) == [[4, "192.0.2.1", "a's NPU 0"]]
