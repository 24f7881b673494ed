"""A pull or a download is called hopeless only when it is."""

import json
import socket

import pytest

from vllm_cluster.agent.images import sources
from vllm_cluster.agent.weights import route
from vllm_cluster.contract.transfer import Proxy
from vllm_cluster.contract.weights import Download, Origin

NO_ROUTE = 'Get "https://registry.example.com/v2/": dial tcp: i/o timeout'
UNKNOWN, DENIED = "manifest unknown: manifest unknown", "errors: denied: requested access is denied"


@pytest.fixture(autouse=True)
def plain_login(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for name in list(filter(route._DETOURS.fullmatch, route.os.environ)):
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("said", "mirrors", "login", "is_hopeless"),
    [
        (None, "", "", False),
        (NO_ROUTE, "https://mirror.example.com/", "stack", True),
        (UNKNOWN, "", "", True),
        (UNKNOWN, "https://mirror.example.com/", "", False),
        (DENIED, "", "", True),
        (DENIED, "", "stack", False),
        (DENIED, "", "host", False),
        (
            'Head "https://registry.example.com/v2/engine/manifests/1": no basic auth credentials',
            "",
            "stack",
            False,
        ),
        ("page not found", "", "", False),
    ],
)
def test_the_daemons_answer(tool, tmp_path, said, mirrors, login, is_hopeless):
    body = json.dumps({"message": said} if said else {"Descriptor": {}})
    (tmp_path / "answer").write_bytes(f"HTTP/1.0 500\r\n\r\n{body}".encode())
    if login == "host":
        (tmp_path / "config.json").write_text('{"auths": {"registry.example.com": {"auth": "eDp5"}}}')
    tool("docker", f'[ $1 = info ] && echo "[{mirrors}]" || cat answer')

    assert sources.why_no_pull("engine:1", login == "stack") == (said if is_hopeless else None)


def test_a_hub_is_dialled_unless_a_proxy_would_be(monkeypatch):
    def why(proxy=None):
        return route.why_no_download(Download(Origin("a/b"), "huggingface", endpoint, "engine:1", proxy))

    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{hub.getsockname()[1]}"
        assert why() == "127.0.0.1 cannot be reached (Connection refused)"
        assert why(Proxy(endpoint, None, [])) is None
        with monkeypatch.context() as login:
            login.setenv("https_proxy", endpoint)
            assert why() is None
        hub.listen(1)
        assert why() is None
