"""Stack files as people type and save them."""

import codecs
import json

import jsonschema
import pytest
import yaml

from tests.support import ROOT, RUNBOOK_STACKS
from vllm_cluster.spec import SpecError, load_stack_file, reference

CLEAN = """\
config:
  vllm-cluster:platform: ascend
  vllm-cluster:hosts:
    - {name: head, address: 192.0.2.11, devices: [4, 5, 6, 7]}
  vllm-cluster:driver: {version: 25.5.2}
  vllm-cluster:container: {image: vllm:1, shmSize: 102400m}
  vllm-cluster:model: {path: /data/模型}
  vllm-cluster:serve:
    port: 8000
    parallel: {tensor: 4}
    env: {MODE: "off", RATIO: "1"}
    args:
      max-model-len: 8192
      enforce-eager: true
      enable-prefix-caching: false
      speculative-config: {method: mtp, num_speculative_tokens: 3}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "Pulumi.mine.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_stack_file(path)

    return load


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("max-model-len", "max_model_len"),
        ("max-model-len", "--max-model-len"),
        ("max-model-len", "–max-model-len"),
        ("8192", '"8192"'),
        ("8192", "8192.0"),
        ("port: 8000", 'port: "8000"'),
        ("eager: true", "eager: True"),
        ("eager: true", 'eager: "True"'),
        ("enable-prefix-caching: false", "no-enable-prefix-caching: true"),
        ("{method: mtp, num_speculative_tokens: 3}", """'{"num_speculative_tokens": 3, "method": "mtp"}'"""),
        (", num_speculative_tokens: 3}", "}\n      speculative_config.num_speculative_tokens: 3"),
        ("102400m", "100g"),
        ("102400m", "100 GiB"),
        ("[4, 5, 6, 7]", "4-7"),
        ("[4, 5, 6, 7]", '"7,6, 5,4"'),
        ('"off"', "off"),
        ('RATIO: "1"', "RATIO: 1.0"),
        ("platform: ascend", "platform: Ascend"),
        ("模型", "模型/"),
        ("vllm-cluster:", ""),
        ("config:\n  vllm", "encryptionsalt: v1:x\nconfig:\n  other:key: 1\n  vllm"),
        ("\n", "\r\n"),
    ],
)
def test_another_spelling_gives_the_same_spec(load, clean, typed):
    assert clean in CLEAN
    assert load(CLEAN.replace(clean, typed)).spec == load(CLEAN).spec


@pytest.mark.parametrize("content", [codecs.BOM_UTF8 + CLEAN.encode(), CLEAN.encode("utf-16")])
def test_a_byte_order_mark_is_understood(load, content):
    assert load(content).spec == load(CLEAN).spec


def test_secrets_are_noted_and_left_to_pulumi(load):
    found = load(CLEAN + "  vllm-cluster:apiKey:\n    secure: v1:abc\n")

    assert (found.stack, found.secrets) == ("mine", {"apiKey"})


BOMB = "a: &0 [1, 1]\n" + "".join(f"a{n}: &{n + 1} [*{n}, *{n}, *{n}, *{n}]\n" for n in range(25))
MANY_HOSTS = "".join(f"    - {{name: h{n}, address: h{n}}}\n" for n in range(1100))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param(CLEAN.replace("25.5.2", "25.10"), "Put it in quotes", id="version as a number"),
        pytest.param(CLEAN.replace("    port", "\tport"), "line 9: not valid YAML", id="tab"),
        pytest.param(
            CLEAN + "      enforce-eager: false\n", "`enforce-eager` is set twice", id="repeated key"
        ),
        pytest.param(CLEAN.encode("gbk"), "not UTF-8", id="GBK"),
        pytest.param(CLEAN.replace("port: ", "port:\u00a0"), "non-breaking spaces", id="pasted"),
        pytest.param(f"```yaml\n{CLEAN}```", "Remove the lines", id="fence"),
        pytest.param("", "no `config:` map", id="empty"),
        pytest.param("#" * 2**21, "larger than", id="size"),
        pytest.param("config: " + "[" * 5000, "nested deeper", id="depth"),
        pytest.param("config: &a {serve: *a}", "nested deeper", id="cycle"),
        pytest.param(BOMB + "config: {serve: {args: {x: *25}}}", "aliases that multiply", id="aliases"),
        pytest.param(CLEAN.replace("hosts:\n", f"hosts:\n{MANY_HOSTS}"), "at most 1024", id="hosts"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(load, content, words):
    with pytest.raises(SpecError, match=words):
        load(content)


def test_the_reference_page_and_the_schema_are_current():
    for name, text in reference.generated_files().items():
        assert (ROOT / name).read_text() == text, "run `python -m vllm_cluster.spec.reference`"


@pytest.mark.parametrize("name", [*RUNBOOK_STACKS, "lab"])
def test_the_schema_accepts_a_shipped_stack_and_finds_a_typo(name):
    document = yaml.safe_load((ROOT / f"Pulumi.{name}.yaml").read_text())

    jsonschema.validate(document, reference.schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            json.loads(json.dumps(document).replace('"parallel"', '"paralel"')), reference.schema()
        )
