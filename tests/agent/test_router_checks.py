"""How long HAProxy's checks take to give up on a replica, by its rules and the values in our config."""

import re

from vllm_cluster.agent.router import render
from vllm_cluster.contract.router import Applied, Route, Settings

CONFIG = render.config(Applied(Settings(8080, "haproxy", [Route("one", ["model"], "192.0.2.11", 8000)])))


def setting(name):
    """In seconds, if it is a time."""
    [(number, unit)] = re.findall(rf"^ +(?!#)(?:.* )?{name} (\d+)(ms)?", CONFIG, re.M)
    return int(number) / (1000 if unit else 1)


def until_down(each_check):
    """For a fault just after a check."""
    failures = setting("fall")
    return setting("inter") + (failures - 1) * setting("fastinter") + failures * each_check


def connect_patience():
    return min(setting("inter"), setting("timeout connect"))


def test_a_killed_engine_leaves_well_within_2_seconds():
    assert until_down(each_check=0) <= 1.5


def test_a_host_without_power_leaves_well_within_5_seconds():
    assert until_down(connect_patience()) <= 4


def test_neither_a_slow_answer_nor_one_lost_packet_takes_a_replica_out():
    assert setting("timeout check") >= 30
    assert setting("fall") >= 2 and connect_patience() >= 1


def test_a_group_that_serves_again_is_back_within_a_quarter_of_a_second():
    assert setting("rise") * setting("downinter") <= 0.25
