"""Small inputs that stand for huge ones are refused by every reader, in a short message with the limit."""

import pytest
import yaml

from lab.configs import emulated_config
from vllm_cluster.importer import ImportRefused, Notes, Options, Source, import_stack
from vllm_cluster.spec import SpecError, parse_spec, parse_stack_text

DEEP, LARGE = "deeper than 32 levels", "more than 4 MiB"
LONG = "x" * 40_000
DOTTED = "additional-config" + ".a" * 5000


def nested_json(levels):
    return '{"a":' * levels + "1" + "}" * levels


def with_args(args, **more):
    return emulated_config(1) | {"serve": {"args": args}} | more


def refusal(kind, read, *arguments):
    with pytest.raises(kind) as caught:
        read(*arguments)
    assert len(str(caught.value)) < 30_000
    return str(caught.value)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        pytest.param({DOTTED: 1}, DEEP, id="dots"),
        pytest.param({"x": nested_json(600)}, DEEP, id="JSON"),
        pytest.param({"x": nested_json(6000)}, DEEP, id="deeper JSON"),
        pytest.param({"x" + ".a" * 20: nested_json(20)}, DEEP, id="both"),
        pytest.param({"x": [LONG] * 40_000}, LARGE, id="values"),
        pytest.param({"x": ({LONG: 1},) * 40_000}, LARGE, id="keys"),
        pytest.param({"x": 16**10_000}, "1024 bits", id="number"),
    ],
)
def test_the_program_and_the_library_refuse(args, words):
    assert words in refusal(SpecError, parse_spec, with_args(args))


def test_what_every_host_gets_is_counted_for_each():
    hosts = [{"name": f"h{index}", "address": f"h{index}"} for index in range(1000)]
    assert "16 MiB" in refusal(SpecError, parse_spec, with_args({"x": LONG}, hosts=hosts))


def test_what_a_group_gets_is_counted_for_its_own_hosts():
    hosts = [{"name": f"h{index}", "address": f"h{index}"} for index in range(400)]
    halves = {"a": [host["name"] for host in hosts[:2]], "b": [host["name"] for host in hosts[2:]]}

    def with_long_value_in(group):
        groups = {
            name: {"hosts": own, "serve": {"parallel": {"data": len(own)}}} for name, own in halves.items()
        }
        groups[group]["serve"]["args"] = {"x": LONG}
        return emulated_config(1) | {"hosts": hosts, "groups": groups}

    assert len(parse_spec(with_long_value_in("a")).groups) == 2
    assert "16 MiB" in refusal(SpecError, parse_spec, with_long_value_in("b"))


def test_thousands_of_faults_are_counted_not_listed():
    config = emulated_config(1) | {f"k{index}": 1 for index in range(300)}
    assert "And 200 more." in refusal(SpecError, parse_spec, config)


def test_a_few_dots_are_fine():
    assert parse_spec(with_args({"x.a.b": nested_json(1)})).serve.args == {"x": {"a": {"b": {"a": 1}}}}


ALIASED = f"[&t {LONG}{',*t' * 200}]"
CHAINED = "[&0 [1]" + "".join(f", &{n + 1} {'[' * 20}*{n}{']' * 20}" for n in range(60)) + "]"


@pytest.mark.parametrize(
    ("value", "words"),
    [
        pytest.param(ALIASED, LARGE, id="aliases"),
        pytest.param(CHAINED, DEEP, id="nested aliases"),
        ("!!bool maybe", "tag"),
        ("!!timestamp now", "tag"),
        ("!!binary eA==", "tag"),
        ("!!set {a}", "tag"),
    ],
)
def test_a_stack_file_is_refused(value, words):
    text = yaml.safe_dump({"config": with_args({"x": "VALUE"})}).replace("VALUE", value)
    assert words in refusal(SpecError, parse_stack_text, text, "test")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        pytest.param("a.sh", f"vllm serve /m --{DOTTED} 1", DEEP, id="dots"),
        pytest.param("a.sh", f"vllm serve /m --x '{nested_json(600)}'", DEEP, id="JSON"),
        pytest.param("a.sh", f"T={LONG}\nvllm serve /m --x {'$T' * 40_000}", LARGE, id="variables"),
        pytest.param("a.yaml", f"services: {{v: {{command: {ALIASED}}}}}", LARGE, id="aliases"),
        pytest.param("a.yaml", f"services: {{v: {{command: {CHAINED}}}}}", DEEP, id="nested aliases"),
        pytest.param("a.yaml", "services: {v: {command: !!bool maybe}}", "tag", id="tag"),
    ],
)
def test_import_refuses(name, text, words):
    options = Options(hosts=["192.0.2.1"], platform="nvidia", image="x:1")
    assert words in refusal(ImportRefused, import_stack, [Source(name, text)], options, Notes())
