"""Clients that stream without a pause, and count tokens: vLLM ends an aborted stream with [DONE] too."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

from lab.deployment import eventually

_PROGRAM = """
import http.client, json, sys, threading, time
address, model, key, results, clients, shortest = json.loads(sys.argv[1])
results = open(results, "ab", 0)

def health():
    link = http.client.HTTPConnection(address, timeout=60)
    link.request("GET", "/health")
    return link.getresponse().status

def ask(wanted):
    body = {"model": model, "prompt": "1, 2,", "max_tokens": wanted, "ignore_eos": True, "stream": True}
    body["stream_options"] = {"include_usage": True}
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    got, seen = 0, {"kind": "unreachable"}
    try:
        link = http.client.HTTPConnection(address, timeout=300)
        link.request("POST", "/v1/completions", json.dumps(body), headers)
        response = link.getresponse()
        if response.status != 200:
            seen = {"kind": response.status, "retry": response.getheader("Retry-After")}
            seen["body"] = response.read().decode()
            return seen | {"health": health()}
        seen = {"kind": "cut"}
        for line in response:
            usage = line.startswith(b"data: {") and json.loads(line[6:]).get("usage")
            got = usage["completion_tokens"] if usage else got
    except (OSError, http.client.HTTPException):
        pass
    return {"kind": "whole"} if got == wanted else seen

def client(wanted):
    while True:
        seen = ask(wanted)
        results.write(json.dumps(seen).encode() + b"\\n")
        time.sleep(0 if seen["kind"] == "whole" else 0.3)

# Of different lengths, so that the engine is never idle.
for index in range(clients):
    threading.Thread(target=client, args=(shortest + index * shortest // 4,)).start()
"""


@contextlib.contextmanager
def streaming(cluster, clients=8, tokens=20):
    """Yields a list, which afterwards holds the outcome of each request that ended."""
    plan, outcomes = cluster.plan, []
    with tempfile.NamedTemporaryFile(dir=cluster.lab.project.parent) as file:
        address, results = cluster.stack_plan.origin.partition("//")[2], Path(file.name)
        given = [address, plan.spec.model.served_name, cluster.api_key, file.name, clients, tokens]
        process = cluster.lab.popen(["python", "-c", _PROGRAM, json.dumps(given)], stdin=subprocess.DEVNULL)
        try:
            eventually(lambda: "whole" in results.read_text(), 300, explain=results.read_text)
            yield outcomes
        finally:
            process.terminate()
            process.wait()
        outcomes += map(json.loads, results.read_text().splitlines())


def assert_drained(outcomes):
    assert {outcome["kind"] for outcome in outcomes} - {"unreachable"} == {"whole", 503}
    refused = next(outcome for outcome in outcomes if outcome["kind"] == 503 and "health" in outcome)
    assert int(refused["retry"]) > 0 and refused["health"] == 503
    assert json.loads(refused["body"])["error"]["code"] == 503
