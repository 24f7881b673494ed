"""Launch commands seen on the web, each typed clean and then damaged in every way that they showed."""

import json
import re
import shlex

import pytest

from tests.importer.importing import imported, refused
from tests.support import SHARED
from vllm_cluster.spec.derived import DERIVED_FLAGS, DERIVED_VARIABLES
from vllm_cluster.spec.flags import flag_name

PATH = SHARED / "samples/launches.jsonl"
SAMPLES = [json.loads(line) for line in PATH.read_text().splitlines()] if PATH.exists() else []
SERVING = [sample for sample in SAMPLES if {"head", "worker"} & set(sample["argv"])]
pytestmark = pytest.mark.skipif(not SAMPLES, reason="the launch samples are not here")


def typed(words):
    quoted = [
        word if re.fullmatch(r"\$\w+|\{\w+\}|.*(\|| \}\})", word) else shlex.quote(word) for word in words
    ]
    return "".join((" \\\n  " if re.match(r"-(?!m$|\d)", word) else " ") + word for word in quoted).strip()


def script(sample):
    launches = dict(sample["argv"])
    docker = ["docker", "run", *(sample["docker_args"] or []), sample["image"] or ""]
    lines = []
    if launches.get("head", ["vllm"])[0] not in ("vllm", "python", "python3"):
        variables = [word for name, value in sample["env"].items() for word in ("-e", f"{name}={value}")]
        return typed([*docker[:2], *variables, *docker[2:], *launches["head"]]) + "\n"
    if sample["docker_args"]:
        lines.append(typed([*docker, "bash"]))
    lines += [f"export {name}={value}" for name, value in sample["env"].items()]
    return "\n".join(lines + [typed(words) for words in launches.values()]) + "\n"


def options(sample):
    platform = "ascend" if sample["platform"] == "ascend" else "nvidia"
    hosts = ",".join(f"192.0.2.{index + 1}" for index in range(sample["nodes"]))
    given = [
        "--hosts",
        hosts,
        "--platform",
        platform,
        "--image",
        "registry.example/vllm:1",
        "--set",
        "MODEL=/m",
    ]
    return given + (["--model", "/m"] if "no model given" in sample["quirks"] else [])


def curly(text):
    text = re.sub(r"'([^'\n]*)'", r"‘\1’", text)
    return re.sub(r'"([^"\n]*)"', r"“\1”", text)


def in_exec(text):
    return re.sub(
        r"(?ms)^(export|vllm serve).*", lambda m: f"docker exec c bash -c {shlex.quote(m[0])}", text
    )


def inline(text):
    return re.sub(r"(?m)^export (\S+)\n(?=vllm serve)", r"启动命令\1 ", text)


def each_flag(change):
    return lambda text: re.sub(r"(?s)(vllm serve|api_server).*", lambda m: change(m[0]), text)


DAMAGE = {
    "en dashes": lambda text: text.replace(" --", " –"),
    "curly quotes": curly,
    "doubled backslashes": lambda text: text.replace("\\\n", "\\\\\n"),
    "doubled backslashes on one line": lambda text: text.replace("\\\n", "\\\\"),
    "backslashes glued to the next flag": lambda text: text.replace("\\\n  ", "\\"),
    "backslashes glued to the value": lambda text: text.replace(" \\\n  ", "\\\n"),
    "missing backslashes": lambda text: text.replace(" \\\n", "\n"),
    "a space after the backslash": lambda text: text.replace("\\\n", "\\ \n"),
    "a comment after the backslash": lambda text: text.replace("\\\n", "\\ # it's needed\n"),
    "a comment after an assignment": lambda text: re.sub(r"(?m)^export .*", r"\g<0>  # don't change", text),
    "a dangling backslash": lambda text: text.rstrip() + " \\\n\nThen wait for it.\n",
    "a comment before the shebang": lambda text: "## node 0\n#!/bin/sh\n" + text,
    "prompts": lambda text: re.sub(r"(?m)^(?=\w)", "root@node1:/workspace# ", text),
    "one long line": lambda text: text.replace("\\\n", "     "),
    "blank lines between all lines": lambda text: text.replace("\n", "\n\n"),
    "exports run together": lambda text: re.sub(r"(?m)^(export \w+=[^$\n]+)\n(?=export)", r"\1", text),
    "prose glued to an inline variable": inline,
    "nested in docker exec": in_exec,
    "nohup": lambda text: re.sub(r"(?ms)^vllm serve.*?[^\\]$", r"nohup \g<0> > log 2>&1 &", text),
    "underscores": each_flag(lambda text: re.sub(r"(?<=--)[\w-]+", lambda m: m[0].replace("-", "_"), text)),
    "--flag=value": each_flag(lambda text: re.sub(r"(--[\w.-]+) (?=[^\\])", r"\1=", text)),
    "Windows line ends": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("sample", SERVING, ids=lambda sample: sample["url"][-24:])
def test_a_sample_keeps_its_flags_variables_and_cards_under_all_damage(sample):
    clean = imported(script(sample), *options(sample))
    plan, words = clean.plan, sample["argv"].get("head") or sample["argv"]["worker"]
    assert len(plan.nodes[0].cards) == sample["devices_per_node"]
    assert (plan.mode == "ray") == (sample["mode"] == "ray" and "ray" in words)
    planned = dict(zip(plan.head.argv, [*plan.head.argv[1:], ""], strict=True))
    for word, value in zip(words, [*words[1:], "-"], strict=True):
        name = flag_name(word)
        if not word.startswith("-") or name in ("m", "api-key") or "." in name:
            continue
        if name not in DERIVED_FLAGS or (name.endswith(("parallel-size", "port", "name")) and value != "1"):
            ours = planned[f"--{name}"]
            assert value[0] == "-" or ours == value or json.loads(ours) == json.loads(value)
    for name, value in sample["env"].items():
        assert name in DERIVED_VARIABLES or plan.head.env[name] == value
    for name, damage in DAMAGE.items():
        assert imported(damage(script(sample)), *options(sample)).spec == clean.spec, name


def test_a_sample_that_only_starts_ray_is_refused():
    [sample] = [sample for sample in SAMPLES if sample not in SERVING]
    assert "the command that serves is missing" in refused(script(sample), *options(sample))
