"""The engine's middleware, with the supervisor's end of its gate."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from vllm_cluster.agent.engine.middleware import vllm_cluster_guard as guard
from vllm_cluster.agent.supervisor.gate import Gate


async def answer(scope, receive, send):
    await send({"status": 200, "headers": scope["headers"]})


def ask(server, path="/v1/completions", key=None, kind="http", headers=()):
    """The first message of the reply, with the body of the second."""
    sent = []

    async def send(message):
        sent.append(message)

    headers = [*headers, *([(b"authorization", key.encode())] if key else [])]
    asyncio.run(server({"type": kind, "path": path, "headers": headers}, None, send))
    return {**sent[-1], **sent[0]}


@pytest.fixture
def gate(monkeypatch):
    monkeypatch.delenv("VLLM_API_KEY", raising=False)
    gate = Gate()
    for name, value in gate.variables.items():
        monkeypatch.setenv(name, value)
    yield gate
    gate.discard()


@pytest.fixture
def keys(monkeypatch, tmp_path, gate):
    file = tmp_path / "api-key"
    file.write_text("key")
    monkeypatch.setenv("VLLM_API_KEY", "key")
    monkeypatch.setenv(guard.KEYS_VARIABLE, str(file))
    return file


@pytest.mark.parametrize(
    ("path", "key", "status"),
    [
        ("/invocations", None, 401),
        ("/invocations", "Bearer wrong", 401),
        ("/invocations", "Bearer ", 401),
        ("/health/../invocations", None, 401),
        ("/invocations", "bearer key", 200),
        ("/health", None, 200),
        ("/metrics", None, 200),
    ],
)
def test_every_other_route_needs_the_key(keys, path, key, status):
    assert ask(guard.Guard(answer), path, key)["status"] == status


@pytest.mark.parametrize(
    ("own", "expected", "status"),
    [
        ("decode:1", b"decode:1", 200),
        ("decode:1", b"", 200),
        ("decode:2", b"decode:1", 503),
        ("", b"decode:1", 503),
    ],
)
def test_a_request_for_another_half_is_refused(gate, monkeypatch, own, expected, status):
    monkeypatch.setenv(guard.HALF_VARIABLE, own)
    headers = [(guard.HALF_HEADER.encode(), expected)]
    for path in ("/health", "/v1/completions"):
        assert ask(guard.Guard(answer), path, headers=headers)["status"] == status


def test_a_websocket_is_closed_without_a_key_and_during_a_drain(keys, gate):
    server = guard.Guard(answer)
    gate.close()
    assert [ask(server, key=key, kind="websocket")["code"] for key in (None, "Bearer key")] == [1008, 1013]


def test_new_keys_count_at_once_and_vllm_sees_the_one_that_it_knows(keys):
    server = guard.Guard(answer)

    keys.write_text("new\nkey")
    assert ask(server, key="Bearer new")["headers"] == [(b"authorization", b"Bearer key")]
    assert ask(server, key="Bearer key")["status"] == 200

    keys.write_text("new")
    assert ask(server, key="Bearer key")["status"] == 401


@pytest.mark.parametrize("lose", [os.unlink, lambda file: file.write_text("")], ids=["removed", "emptied"])
def test_a_lost_file_leaves_the_keys_as_they_were(keys, lose):
    server = guard.Guard(answer)
    keys.write_text("new")
    ask(server)
    lose(keys)
    assert [ask(server, key=key)["status"] for key in (None, "Bearer key", "Bearer new")] == [401, 401, 200]


def test_without_a_key_requests_pass_as_they_are(gate):
    assert ask(guard.Guard(answer), key="Basic mine")["headers"] == [(b"authorization", b"Basic mine")]


def test_a_closed_gate_turns_clients_away_until_it_reopens(gate):
    server = guard.Guard(answer)
    gate.close()
    assert gate.is_clear()

    refused = ask(server)
    assert (refused["status"], json.loads(refused["body"])["error"]["code"]) == (503, 503)
    assert int(dict(refused["headers"])[b"retry-after"]) > 0
    assert [ask(server, path)["status"] for path in ("/health", "/metrics")] == [503, 200]

    gate.reopen()
    assert ask(server)["status"] == 200 and not gate.is_clear()


def test_only_the_supervisors_token_passes_a_closed_gate(keys, gate):
    server = guard.Guard(answer)
    keys.write_text("new")
    gate.close()
    probes = [[(guard.PROBE_HEADER.encode(), token.encode())] for token in (gate.probe_token, "other", "")]
    assert [ask(server, key="Bearer key", headers=one)["status"] for one in probes] == [200, 401, 401]


def test_the_gate_is_clear_once_every_server_has_ended_its_last_request(gate):
    async def walk():
        ends = [asyncio.Event() for _ in range(3)]

        async def slow(scope, receive, send):
            await scope["end"].wait()
            raise ConnectionError

        first, second = guard.Guard(slow), guard.Guard(slow)
        requests = [
            asyncio.ensure_future(
                server({"type": "http", "path": "/", "headers": [], "end": end}, None, None)
            )
            for server, end in zip([first, second, second], ends)
        ]
        await asyncio.sleep(0)
        gate.close()
        for end in ends:
            assert not gate.is_clear()
            end.set()
            await asyncio.sleep(0)
        assert gate.is_clear()
        assert all(isinstance(request.exception(), ConnectionError) for request in requests)

    asyncio.run(walk())


def test_a_server_that_dies_holds_up_no_drain(gate):
    program = "import vllm_cluster_guard as g; gate = g._Gate(); print(gate.enter(), flush=True); input()"
    env = {**os.environ, "PYTHONPATH": os.path.dirname(guard.__file__)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], env=env, **pipes) as server:
        assert server.stdout.readline() == b"True\n"
        gate.close()
        assert not gate.is_clear()
        server.kill()
    assert gate.is_clear()


def test_a_gate_out_of_reach_does_not_keep_the_engine_from_serving(gate, monkeypatch, tmp_path):
    monkeypatch.setenv(guard.GATE_VARIABLE, str(tmp_path / "none"))
    assert ask(guard.Guard(answer))["status"] == 200
