"""A page is several launches. Each keeps its own variables, image and platform, and the choice is told."""

import pytest

from tests.importer.importing import NVIDIA, ONE, TWO, fenced, imported, refused

ASCEND = ["--platform", "ascend", "--image", "registry.example/vllm:1"]
FIRST, SECOND = "export A=1\nvllm serve /first", "export B=2\nvllm serve /second"


@pytest.mark.parametrize(
    "page",
    [
        f"## One\n{fenced(FIRST)}## Two\n{fenced(SECOND)}",
        f"{fenced(FIRST)}Or:\n{fenced(SECOND)}",
        fenced(f"# one\n{FIRST}\n\n# two\n{SECOND}"),
        f"{FIRST}\n{SECOND}",
        f"第一种：\n{FIRST}\n第二种：\n{SECOND}",
        "".join(map(fenced, f"{FIRST}\n{SECOND}".split("\n"))),
        f"## One\n{fenced('export A=1')}{fenced('vllm serve /first')}## Two\n{fenced(SECOND)}",
        f'=== "x"\n\n{fenced("export A=1", 4)}=== "y"\n\n{fenced(SECOND, 4)}{fenced("vllm serve ...")}',
        f"## Setup\n{fenced('export B=2')}## One\n{fenced(FIRST)}## Two\n{fenced('vllm serve /second')}",
        f"## One\n{fenced('vllm serve /first')}## Tips\n{fenced('export A=1')}## Two\n{fenced(SECOND)}",
        "export B=2\nmkdir -p $B\nvllm serve /second",
        "export A=1\nnohup vllm serve /first &\n# or\nexport B=2\nnohup vllm serve /second &",
        "export B=2\n# small\nvllm serve /first\n# large\nvllm serve /second",
        f"Optionally:\n{fenced('export A=1')}{fenced(SECOND)}",
        fenced("export A=1\npython convert.py") + fenced(SECOND),
        f"## On AMD\n{fenced('export A=1')}## Serve\n{fenced(SECOND)}",
        f"{fenced(SECOND)}## Troubleshooting\n{fenced(FIRST)}",
        f"{fenced(SECOND)}```python\nA=1\nif A:\n    print('vllm serve /first')\n```\n",
        f"::::{{tab-set}}\n:::{{tab-item}} CUDA\n```{{code-block}} bash\n{SECOND}\n```\n:::\n"
        f":::{{tab-item}} ROCm\n{fenced(FIRST)}:::\n::::\n",
        'X=2\nif [ "$X" = 1 ]; then\n export A=1\nelif [ $X = 2 ]; then\n export B=2\nelse\n export B=3\nfi\n'
        "[ $X = 1 ] && export A=1\nvllm serve /second",
    ],
)
def test_a_launch_has_its_own_variables(page):
    spec = imported(page, *ONE, *NVIDIA).spec
    assert (spec.model.path, spec.serve.env) == ("/second", {"B": "2"})


@pytest.mark.parametrize(
    "page",
    [
        f"{FIRST}\nOr, plainly:\nvllm serve /m",
        fenced(FIRST) + fenced("vllm serve /m"),
        f"# one\n{FIRST}\n# two\nvllm serve /m",
    ],
)
def test_a_launch_without_variables_gets_none(page):
    result = imported(page, *ONE, *NVIDIA)
    assert result.spec.serve.env == {} and "A: set for the launch before this one" in result.notes


def test_what_a_condition_leaves_open_is_asked():
    page = 'C=$(probe)\nif [ "$C" = 10 ]; then\n D=fp4\nelse\n D=fp8\nfi\nvllm serve /m --kv-cache-dtype $D'
    assert "--set 'D=VALUE'" in refused(page, *ONE, *NVIDIA)
    assert imported(page, *ONE, *NVIDIA, "--set", "C=10").args == {"kv-cache-dtype": "fp4"}


@pytest.mark.parametrize(
    "other",
    [
        f"## AMD\n### BF16\n{fenced('vllm serve /other')}",
        f"On 8xMI300X:\n{fenced('vllm serve /other')}",
        f"<details>\n<summary>TPU v6e</summary>\n\n{fenced('vllm serve /other')}</details>",
        f"## Intel Xeon\n{fenced('vllm serve /other')}",
        f"## Atlas 800I A2\n{fenced('vllm serve /other')}",
        f"**AMD MI300X**\n\nRun this.\n{fenced('vllm serve /other')}",
        f"AMD\n---\nRun this.\n{fenced('vllm serve /other')}",
        "AMD MI300X\n\nStart the server:\n\nvllm serve /other",
        fenced("# ROCm\nvllm serve /other\nvllm serve /other -tp 2"),
        fenced("# Gaudi 3\nvllm serve /other"),
        fenced("HIP_VISIBLE_DEVICES=0 vllm serve /other"),
        fenced("docker run --device /dev/kfd rocm/vllm:1 bash") + fenced("vllm serve /other"),
        fenced("vllm serve ... --enable-lora"),
        fenced("vllm serve … --enable-lora"),
        fenced("vllm serve /other --hf-overrides '{...}'"),
        f"## Ascend950DT\n{fenced('vllm serve /other')}",
        fenced("vllm serve /other \\\n  ... \\\n  --enable-lora"),
        fenced("vllm serve /other --enable-lora\n  ..."),
        fenced("vllm serve /other [other options] --enable-lora"),
        fenced("vllm serve /other <other args>"),
        fenced("docker run --gpus all vllm/vllm-openai:v1 ... --enable-lora"),
    ],
)
def test_a_fragment_or_other_hardware_is_never_the_choice(other):
    assert imported(fenced("vllm serve /m") + other, *ONE, *NVIDIA).spec.model.path == "/m"
    told = refused(other, *ONE, *NVIDIA, "--model", "/m")
    assert "fragment" in told or "--launch N" in told


PAGE = f"""\
## Containers
=== "A3"
{fenced("docker run --device /dev/davinci0 -e A=3 quay.io/ascend/vllm-ascend:v1-a3 bash", 4)}
=== "A2"
{fenced("docker run --device /dev/davinci0 -e A=2 quay.io/ascend/vllm-ascend:v1 bash", 4)}
## One A2 server
{fenced("vllm serve /small -tp 2 --seed 1")}
## One A3 server
{fenced("vllm serve /large -tp 16 --seed 2")}
## Two servers
{fenced("vllm serve /large -tp 8 -dp 2 -dpl 1 --seed 3")}
{fenced("vllm serve /large -tp 8 -dp 2 -dpl 1 -dpr 1 --headless --seed 3")}
"""


@pytest.mark.parametrize(
    ("options", "seed", "image", "variable"),
    [
        (ONE, 2, "v1-a3", "3"),
        ([*ONE, "--hardware", "910b"], 1, "v1", "2"),
        ([*ONE, "--image", "quay.io/ascend/vllm-ascend:v2"], 1, "v2", "2"),
        ([*ONE, "--model", "/data/small"], 1, "v1", "2"),
        ([*ONE, "--tensor", "2"], 1, "v1", "2"),
        ([*ONE, "--launch", "1"], 1, "v1", "2"),
        ([*TWO, "--hardware", "a3"], 3, "v1-a3", "3"),
    ],
)
def test_the_options_choose_the_launch_and_its_container(options, seed, image, variable):
    result = imported(PAGE, *options)
    assert (result.args, result.spec.serve.env) == ({"seed": seed}, {"A": variable})
    assert result.spec.container.image.endswith(f":{image}")


def test_the_choice_comes_first_with_all_launches():
    lines = imported(PAGE, *ONE).notes.splitlines()
    assert lines[0].startswith("chosen: launch 2 of 3") and "--launch N" in lines[0]
    assert [line[:4] for line in lines[1:4]] == ["  1.", "* 2.", "  3."]
    assert "(Two servers): /large, tensor 8, data 2; 2 hosts" in lines[3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (TWO, "several images"),
        (["--hosts", "a,b,c"], "is written for 3 host(s)"),
        ([*ONE, "--platform", "nvidia"], "No launch of the input is for nvidia"),
        ([*ONE, "--launch", "4"], "names no launch"),
        ([*ONE, "--launch", "last"], "takes the number"),
        ([*ONE, "--launch", "3", "--hardware", "a2"], "16 cards, too many for 1 host"),
        ([*ONE, "--hardware", "abacus"], "no card that import knows"),
    ],
)
def test_options_that_fit_no_launch(options, cause):
    assert cause in refused(PAGE, *options)


def test_a_heading_tells_two_hosts_of_8_cards_from_one_of_16():
    page = f"{fenced('vllm serve /one -tp 2')}## Multi-node, on Atlas\n{fenced('vllm serve /two -tp 16')}"
    assert [imported(page, *hosts, *ASCEND).spec.model.path for hosts in (ONE, TWO)] == ["/one", "/two"]


def test_another_launch_lends_neither_ray_nor_its_faults_nor_its_container():
    page = (
        f"## Two nodes\n{fenced('ray start --head')}{fenced('ray start --address a:6379')}"
        + fenced("vllm serve /big -tp 16 $MORE --hf-overrides '{\"a\": }'")
        + "## Docker\n"
        + fenced("docker run --gpus device=3 -e A=1 -p 9000:8000 vllm/vllm-openai:v1 /x –seed 1")
        + f"## Plain\n{fenced('vllm serve /m')}"
    )
    result = imported(page, *ONE)
    spec = result.spec
    assert (spec.container.image, spec.serve.port, spec.hosts[0].devices) == (
        "vllm/vllm-openai:v1",
        8000,
        None,
    )
    assert (spec.serve.parallel.backend, spec.serve.env) == (None, {}) and "repaired" not in result.notes
    assert "not valid JSON" in refused(page, *TWO)


@pytest.mark.parametrize("value", ["<draft>", '"<draft>"', '"${draft}"', '"{draft}"', '"{{ draft }}"'])
def test_a_placeholder_inside_json(value):
    text = f"draft=1\nvllm serve /m --speculative-config '{{\"model\": {value}}}'"
    assert "--set 'draft=VALUE'" in refused(text, *ONE, *NVIDIA)
    assert imported(text, *ONE, *NVIDIA, "--set", "draft=a/b").args == {
        "speculative-config": {"model": "a/b"}
    }


@pytest.mark.parametrize("own", [":$NAME", ":${NAME}", ":${NAME:-}", "${NAME:+:$NAME}"])
def test_a_variable_that_adds_to_itself(own):
    lines = [f"export {name}=/opt/x{own.replace('NAME', name)}" for name in ("LD_PRELOAD", "LD_LIBRARY_PATH")]
    result = imported("\n".join([*lines, "vllm serve /m"]), *ONE, *NVIDIA)
    assert result.spec.serve.env == {"LD_PRELOAD": "/opt/x"}
    assert "adds /opt/x to LD_LIBRARY_PATH" in result.notes


def test_a_config_file_is_taken_in_or_asked_for(tmp_path):
    serve, config = (
        "vllm serve /m --config a.yaml --seed 2\n",
        "tensor-parallel-size: 2\nseed: 1\nenforce-eager: true",
    )
    (tmp_path / "a.yaml").write_text(config)
    (tmp_path / "a.sh").write_text(serve)
    assert "--config names a.yaml" in refused(serve, *ONE, *NVIDIA)
    for source in (
        f"Save as `a.yaml`:\n{fenced(config)}{fenced(serve)}",
        f"cat > a.yaml <<'EOF'\n{config}\nEOF\n{serve}",
        [tmp_path / "a.sh", tmp_path / "a.yaml"],
    ):
        result = imported(source, *ONE, *NVIDIA)
        assert (result.args, result.spec.serve.parallel.tensor) == ({"seed": 2, "enforce-eager": True}, 2)


def test_a_relative_file_is_told():
    assert (
        "names the file t/a.jinja" in imported("vllm serve /m --chat-template t/a.jinja", *ONE, *NVIDIA).notes
    )


@pytest.mark.parametrize("escape", ["\x1b", "^[", ""])
def test_colour_codes(escape):
    text = f"{escape}[01;32mme@n1{escape}[0m:~$ vllm serve /m --seed 1{escape}[0m"
    assert imported(text, *ONE, *NVIDIA).args == {"seed": 1}


def test_notes_that_need_action_come_first():
    notes = imported(
        "export HF_TOKEN=x VLLM_HOST_IP=a\npip install b\nvllm serve a/b –seed 1", *ONE, *NVIDIA
    ).notes
    kinds = dict.fromkeys(line.partition(":")[0] for line in notes.splitlines())
    assert list(kinds) == ["secret", "check", "left out", "derived", "repaired"]


@pytest.mark.parametrize(
    ("stated", "driver"),
    [
        ("sudo apt install -y nvidia-driver-580", "580"),
        ("sh NVIDIA-Linux-x86_64-570.124.06.run", "570.124.06"),
        ("apt install nvidia-driver-570\napt install nvidia-driver-580", None),
    ],
)
def test_a_stated_driver(stated, driver):
    spec = imported(f"{stated}\nvllm serve /m", *ONE, *NVIDIA).spec
    assert (spec.driver.version, spec.driver.allow) == (driver, [])


def test_stated_packages_and_tls():
    text = (
        "bash /opt/p/Ascend-hdk-910b-npu-driver_25.0.rc1.1_linux-aarch64.run --full\n"
        "./Ascend-hdk-910b-npu-firmware_7.7.0.1.231.run --full\n"
        "for i in {0..7}; do hccn_tool -i $i -tls -s enable 1; done\nvllm serve /m -tp 2"
    )
    spec = imported(text, *TWO, *ASCEND).spec
    assert (spec.driver.version, spec.driver.firmware, spec.fabric.tls) == ("25.0.rc1.1", "7.7.0.1.231", True)
    assert (
        spec.driver.packages.driver.path == "/opt/p/Ascend-hdk-910b-npu-driver_25.0.rc1.1_linux-aarch64.run"
    )
    assert spec.driver.packages.firmware.path == "Ascend-hdk-910b-npu-firmware_7.7.0.1.231.run"


@pytest.mark.parametrize(
    ("stated", "source"),
    [
        ("modelscope download --model org/other --local_dir /data/M-8B", ("modelscope", "org/other")),
        ("hf download org/other --local-dir /data/M-8B/", ("huggingface", "org/other")),
        (
            "See https://huggingface.co/org/M-32B and https://huggingface.co/org/M-8B.",
            ("huggingface", "org/M-8B"),
        ),
        ("See https://modelscope.cn/models/org/M-32B", None),
        ("See https://huggingface.co/a/M-8B or https://huggingface.co/b/M-8B", None),
    ],
)
def test_a_stated_source(stated, source):
    result = imported(f"{stated}\nvllm serve /data/M-8B", *ONE, *NVIDIA)
    own = result.spec.model.source
    assert (own and (own.hub, own.repo)) == source and "model.source" in result.notes


def test_too_many_commands():
    assert "over 200 commands" in refused("vllm serve /m\n" * 5000, *ONE, *NVIDIA)
    assert "over 500 blocks" in refused("Then:\nexport A=1\n" * 5000, *ONE, *NVIDIA)
