"""Shell scripts and articles."""

import shlex

import pytest

from tests.importer.importing import NVIDIA, ONE, TWO, imported, refused

SERVE = 'vllm serve /data/m --max-model-len 4096 --additional-config \'{"a": [1, "b c"]}\''
ARGS = {"max-model-len": 4096, "additional-config": {"a": [1, "b c"]}}
JSON = '--additional-config \'{"a": [1, "b c"]}\''


@pytest.mark.parametrize(
    "text",
    [
        SERVE,
        f"$ sudo -E nohup {SERVE} >> log 2>&1 &",
        f"(base) [root@n1 ~]# cd /w && exec {SERVE} | tee log",
        f"It's easy. Run: {SERVE}\nvllm serve is the command that starts it, and --port moves it.",
        f"```bash\n{SERVE} \\\n```\n--max-model-len 8192：上下文长度\n使用 vllm serve 启动",
        f"1. `vllm serve --help` lists all.\n`{SERVE}`",
        SERVE.replace("vllm serve", "/opt/venv/bin/python3 -u -m vllm.entrypoints.openai.api_server --model"),
        SERVE.replace('"', "&quot;").replace(" ", "\u00a0"),
        SERVE.replace(" --", " —").replace("'{", "‘{").replace("}'", "}’"),
        SERVE.replace(" --", " \\\n> --"),
        SERVE.replace(" --", " \\\n  # --enforce-eager \\\n  --"),
        SERVE.replace("[1,", "[1,\n  "),
        "ssh -p 22 -o A=b n1 " + shlex.quote(f"docker exec -it c bash -lc {shlex.quote(SERVE)}"),
        f'D=/data\nL=4096\nvllm serve "${{D}}/m" --max-model-len ${{LEN:-$L}} {JSON}',
        f'A=(\n  --max-model-len 4096  # it\'s long\n)\nA+=({JSON})\nvllm serve /data/m "${{A[@]}}"',
        f'O="--max-model-len 4096"\nvllm serve /data/m/ $O {JSON} "$@"',
        "vllm serve /data/m --max_model_len=4096 --additional-config \"{'a': [1, 'b c']}\"",
        'vllm serve /data/m --max-model-len 4096 --additional-config {"a": [1, "b c"]}',
        "vllm serve /data/m --max-model-len 4096 --additional_config.a '[1, \"b c\"]'",
        f'cat > run.sh <<EOF\n{SERVE}\nEOF\ntmux new -d -s s "bash run.sh"',
    ],
)
def test_one_command_in_many_spellings(text):
    result = imported(text, *ONE, *NVIDIA)
    assert (result.spec.model.path, result.args) == ("/data/m", ARGS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_files_as_windows_saves_them(encoding):
    text = "启动服务：\r\nvllm serve /数据/m \\\r\n –served-model-name “千问”\r\n"
    assert imported(text.encode(encoding), *ONE, *NVIDIA).spec.model.name == "千问"
    assert imported(SERVE.replace(" --", " –").encode("cp1252"), *ONE, *NVIDIA).args == ARGS


def test_text_stays_text():
    template = """{% if a %}$HOME; #1 <b> "“x”" {name}{% endif %}"""
    text = f"export A=1e3 B=08 C=off D='a: b'\nvllm serve /m --chat-template '{template}' --seed -1 -O3"
    result = imported(text, *ONE, *NVIDIA)
    assert result.args == {"chat-template": template, "seed": -1, "optimization-level": 3}
    assert result.spec.serve.env == {"A": "1e3", "B": "08", "C": "off", "D": "a: b"}


def test_nothing_is_run(tmp_path):
    mark = tmp_path / "ran"
    result = imported(f"export A=$(touch {mark}) B=`touch {mark}`\nvllm serve /m", *ONE, *NVIDIA)
    assert not mark.exists() and result.spec.serve.env == {}
    assert "the variable A: it has no real value" in result.notes


def test_an_export_that_never_reached_the_container_is_told():
    result = imported("export NCCL_ALGO=Ring\ndocker exec c vllm serve /m", *ONE, *NVIDIA)
    assert result.spec.serve.env == {} and "NCCL_ALGO: exported outside the container" in result.notes


def test_no_secret_is_printed():
    text = """
        export HF_TOKEN=SECRET1 AWS_SECRET_ACCESS_KEY=SECRET2 HF_ENDPOINT=https://me:SECRET3@hub.example
        vllm serve org/m -dp 2 --api-key SECRET4 SECRET5 --hf-token SECRET6
        export VLLM_API_KEY=SECRET7
        vllm serve org/m -dp 2 --api_key=SECRET8 --headless
    """
    result = imported(text, *TWO, *NVIDIA)
    assert "SECRET" not in (result.text + result.notes).replace("AWS_SECRET", "")
    assert "--secret apiKey" in result.notes and "--secret hubToken" in result.notes


def test_a_docker_run_is_lifted():
    text = """
        export IMAGE=vllm/vllm-openai:v0.18.0
        docker run -d -p 3000:8080 ghcr.io/open-webui/open-webui:main
        docker run -itd --gpus '"device=4,6"' -p 9000:8000 --shm-size=16g --pids-limit -1 \\
          --ulimit nofile=65536 \\
          -v /srv/w:/w --mount type=bind,src=/srv/t,dst=/t,readonly -v /home:/home -eA=b $IMAGE \\
          /w/m --trust-remote-code -tp 2 --chat-template /t/a.jinja --served-model-name a b NCCL_ALGO=Ring
    """
    result = imported(text, "--hosts", "ops@gpu1:2222")
    spec = result.spec
    assert (spec.platform, spec.model.path, spec.model.name, spec.serve.port) == (
        "nvidia",
        "/srv/w/m",
        "a",
        9000,
    )
    assert (spec.hosts[0].devices, spec.hosts[0].ssh.user, spec.hosts[0].ssh.port) == ([4, 6], "ops", 2222)
    assert [(m.source, m.target, m.read_only) for m in spec.container.mounts] == [("/srv/t", "/t", True)]
    assert (spec.container.shm_size, spec.container.ulimits) == (16384, {"nofile": 65536})
    assert spec.serve.env == {"A": "b", "NCCL_ALGO": "Ring"}
    for told in ("--pids-limit", "the mount /home:/home", "served names after the first: b"):
        assert told in result.notes


@pytest.mark.parametrize(
    ("docker", "cards"),
    [
        ("--device /dev/davinci7 --device=/dev/davinci6", [6, 7]),
        ("--device /dev/davinci6 --device /dev/davinci7 -e ASCEND_RT_VISIBLE_DEVICES=0,1", [6, 7]),
        ("--privileged --device /dev/davinci_manager -e ASCEND_RT_VISIBLE_DEVICES=2,3,4,5", [2, 3]),
    ],
)
def test_cards(docker, cards):
    assert imported(f"docker run {docker} i:1 bash\nvllm serve /m -tp 2", *ONE).plan.head.cards == cards


def test_a_file_for_each_node_gives_hosts_and_disagreements(tmp_path):
    common = "vllm serve /m -tp 2 --nnodes 2 --master-addr 10.1.0.1 --master-port 29999"
    (tmp_path / "w.sh").write_text(
        f"export VLLM_HOST_IP=10.1.0.2 B=2\n{common} --node-rank 1 --headless --seed 2"
    )
    (tmp_path / "h.sh").write_text(f"export A=1\n{common} --node-rank 0 --seed 1")
    result = imported([tmp_path / "w.sh", tmp_path / "h.sh"], *NVIDIA)
    assert [(host.address, host.env) for host in result.spec.hosts] == [
        ("10.1.0.1", {}),
        ("10.1.0.2", {"B": "2"}),
    ]
    assert (result.plan.mode, result.spec.serve.ports.master, result.args) == ("nnodes", 29999, {"seed": 1})
    assert "--seed is 1 on the head and 2 on worker" in result.notes
    assert "only the head sets A" in result.notes


def test_ray_over_ssh_gives_both_addresses_of_a_host():
    run = "docker run --gpus all --name v -e VLLM_HOST_IP"
    text = f"""
        ssh ops@n1 "{run}=10.1.0.1 i:1 ray start --head --port=6380 --block"
        ssh ops@n2 "{run}=10.1.0.2 i:1 ray start --address=10.1.0.1:6380 --block"
        ssh ops@n1 docker exec v vllm serve org/m -tp 2
    """
    spec = imported(text).spec
    assert [(host.address, host.cluster_address) for host in spec.hosts] == [
        ("n1", "10.1.0.1"),
        ("n2", "10.1.0.2"),
    ]
    assert (spec.serve.parallel.backend, spec.serve.ports.ray) == ("ray", 6380)
    assert (spec.model.path, spec.model.name, spec.model.source.repo) == ("/models/m", "org/m", "org/m")


def test_one_run_asks_for_all_that_is_missing():
    text = "vllm serve $MODEL --port <port> --max-model-len {length} $EXTRA"
    asked = refused(text)
    for flag in (
        "--hosts",
        "--image",
        "--platform",
        "--model",
        "'port=VALUE'",
        "'length=VALUE'",
        "--set EXTRA=",
    ):
        assert flag in asked
    values = ["--set", "MODEL=/m", "--set", "port=81", "--set", "length=512", "--set", "EXTRA="]
    result = imported(text, *ONE, *NVIDIA, *values)
    assert (result.spec.serve.port, result.args) == (81, {"max-model-len": 512})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "No `vllm serve` command"),
        (b"\x7fELF\0\0", "not text"),
        ("x\n" * 600_000, "larger than"),
        (
            "vllm serve /m --served-model-name 'a",
            "stdin line 1: this command has a quote that is never closed",
        ),
        ("vllm serve /m --additional-config '{\"a\": }'", "--additional-config is not valid JSON"),
        ("vllm serve /m -tp 3", "2 hosts cannot share equally"),
        ("vllm serve ./m -tp 2", "Pass --model"),
        ("docker run --device /dev/kfd rocm/vllm:1 vllm serve /m -tp 2", "neither NVIDIA nor Ascend"),
        ("A=aaaa\n" + "A=$A$A\n" * 60, "grows beyond"),
        ("A=(\n" * 30, "too many lines open a quote"),
        ("\n" * 30_000, "over 20000 lines"),
        ("eval " * 40 + "vllm serve /m", "nest deeper"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_with_its_cause(text, cause):
    assert cause in refused(text, *TWO, *NVIDIA)


def test_a_missing_file_is_named(tmp_path):
    assert "gone.sh: cannot be read" in refused([tmp_path / "gone.sh"])
