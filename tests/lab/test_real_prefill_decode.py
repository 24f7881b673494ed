"""Real vLLM on CPU, split over two hosts: real NIXL, smg and HAProxy, and the `openai` client."""

import json

import pytest

from lab.configs import stack_config
from tests.deployment import faults
from vllm_cluster.agent.engine.api import parse_metrics, total

pytestmark = [pytest.mark.lab, pytest.mark.real, pytest.mark.long]

GROUPS = {
    "prefill": {"role": "prefill", "hosts": ["head"]},
    "decode": {"role": "decode", "hosts": ["worker"]},
}
_CLIENT = """
import json, sys, openai
client = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2], max_retries=0)
messages = [{"role": "user", "content": sys.argv[3]}]
options = {"model": "smol", "messages": messages, "max_tokens": 12, "temperature": 0}
chunks = client.chat.completions.create(**options, stream=True)
streamed = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
print(json.dumps([streamed, client.chat.completions.create(**options).choices[0].message.content]))
"""


def test_kv_moves_over_nixl_and_the_probe_tells_when_it_does_not(deploy):
    config = stack_config("lab", serve={"parallel": {"data": 1}}, groups=GROUPS, router={"hosts": ["head"]})
    cluster = deploy(config, engine="real")
    cluster.set_secret("apiKey", "sk-real-0123456789")

    def ask(question):
        argv = ["python", "-c", _CLIENT, cluster.stack_plan.url, cluster.api_key, question]
        return json.loads(cluster.lab.run(argv, check=True, timeout=600).stdout)

    def transferred():
        page = cluster.lab.run(["curl", "-s", f"{cluster.stack_plan.group('decode').origin}/metrics"])
        return total(parse_metrics(page.stdout), "nixl_bytes_transferred_sum")

    with faults(cluster, "head closed-port " + cluster.node("head").env["VLLM_NIXL_SIDE_CHANNEL_PORT"]):
        said = " ".join(cluster.up_fails().split())
        assert "KV does not move from prefill to decode" in said, said
        assert transferred() == 0 and all("Paris" in text for text in ask("What is the capital of France?"))

    assert "KV moves from prefill to decode" in cluster.up()

    before = transferred()
    streamed, whole = ask("Answer in one sentence. What is the capital of Italy?")
    assert "Rome" in streamed and streamed == whole
    assert transferred() > before > 0
