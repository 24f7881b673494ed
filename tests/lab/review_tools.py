"""Holds the prediction of a review against what `up` then did."""

import re

FIRST, SECOND = "sk-first-0123456789", "sk-second-0123456789"


def review_in(printed):
    found = re.search(r"^( *)Change review\n(\1  \S.*\n)+", printed, re.MULTILINE)
    return [line.strip() for line in found[0].splitlines()[1:]] if found else []


def observed(cluster):
    """By host: its boot, its engine's starts, and its containers."""
    script = "cat /proc/sys/kernel/random/boot_id; docker ps -aq --filter label=vllm-cluster.container"
    said = {host: cluster.lab.on(host, script).stdout.split() for host in cluster.lab.hosts}
    return {host: (words[0], len(cluster.starts(host)), set(words[1:])) for host, words in said.items()}


def predicted(review, *patterns):
    text = "\n".join(review)
    found = next(filter(None, (re.search(pattern, text, re.MULTILINE) for pattern in patterns)), None)
    return set(re.split(", | and ", found[1])) if found else set()


def holds(cluster, *lines, up=None):
    """Runs `up`, whose review must begin with these lines and name the hosts on which things then happen."""
    before = observed(cluster)
    printed = (up or cluster.up)()
    review, after = review_in(printed), observed(cluster)
    rebooted, started = ({host for host in after if after[host][n] != before[host][n]} for n in range(2))
    remade = {host for host in after if after[host][2] - before[host][2]}

    assert review[: len(lines)] == list(lines), printed
    assert predicted(review, r"^Changes the driver on (.*), and reboots") == rebooted, printed
    assert predicted(review, r"^(?:Res|S)tarts the engines? on ([^.]*)\.") == started, printed
    assert predicted(review, r"new containers? on ([^.]*)\.") == remade, printed
    assert ("Downtime: none." in review) <= (not started)
    assert FIRST not in printed and SECOND not in printed
    return review
