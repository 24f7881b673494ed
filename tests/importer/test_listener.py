"""An import opens a service no wider than its input did, or says so."""

import pytest

from tests.importer.importing import ONE, imported

IMAGE = "vllm/vllm-openai:v0.18.0"


@pytest.mark.parametrize(
    ("options", "flags", "host", "port", "noted"),
    [
        ("-p 127.0.0.1:8000:8000", "--host 0.0.0.0", "127.0.0.1", 8000, False),
        ("-p 192.0.2.11:9000:8000/tcp", "", "192.0.2.11", 9000, False),
        ("-p '[::1]:9000:8000'", "", "::1", 9000, False),
        ("-p 127.0.0.1::8000", "", "127.0.0.1", 8000, False),
        ("-p 127.0.0.1:9000-9002:8000-8002", "--port 8001", "127.0.0.1", 9001, False),
        ("-p 127.0.0.1:22:22 -p 9000:8000", "", "0.0.0.0", 9000, False),
        ("--network host", "--host ::1", "::1", 8000, False),
        ("--network host", "--host gpu1", "0.0.0.0", 8000, True),
        ("-p $BIND:8000:8000", "", "0.0.0.0", 8000, True),
        ("", "", "0.0.0.0", 8000, True),
    ],
)
def test_docker_run(options, flags, host, port, noted):
    result = imported(f"docker run --gpus all {options} {IMAGE} --model org/m {flags}", *ONE)

    assert (result.spec.serve.host, result.spec.serve.port) == (host, port)
    assert ("serve.host narrows" in result.notes) == noted


@pytest.mark.parametrize(
    "port", ['"127.0.0.1:9000:8000"', "{host_ip: 127.0.0.1, published: 9000, target: 8000}"]
)
def test_compose(port):
    text = f"services:\n  vllm: {{image: '{IMAGE}', command: --model org/m, ports: [{port}]}}\n"

    assert imported(text, *ONE).plan.url == "http://127.0.0.1:9000/v1"


@pytest.mark.parametrize(("login", "noted"), [("192.0.2.11", True), ("ops@192.0.2.11", False)])
def test_a_missing_login_is_noted(login, noted):
    result = imported("vllm serve org/m", "--hosts", login, "--image", IMAGE)

    assert ("Set ssh.user" in result.notes) == noted
