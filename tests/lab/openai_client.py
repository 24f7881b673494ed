"""Calls a stack's URL with the `openai` client, from inside the lab. It never retries, and prints JSON.

`ask URL KEY` tries each model once.
`stream URL KEY MODEL...` runs a client for each MODEL until stdin closes.
"""

import json
import sys
import threading

import openai

TOKENS = 6
MOST_REQUESTS = 2000
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


def ask(client):
    def chat(model):
        answer = client.chat.completions.create(
            model=model, messages=QUESTION, max_tokens=8, temperature=0, logprobs=True
        ).choices[0]
        return {"text": answer.message.content, "logprobs": [one.logprob for one in answer.logprobs.content]}

    vectors = client.embeddings.create(model="embedder", input=["a cat", "a kitten", "tax law"]).data
    documents = ["Knead the dough.", "Paris is the capital of France."]
    body = {"model": "reranker", "query": QUESTION[0]["content"], "documents": documents}
    return {
        "models": [model.id for model in client.models.list()],
        "smol": chat("smol"),
        "tuned": chat("tuned"),
        "vectors": [one.embedding for one in vectors],
        "ranking": client.post("/rerank", body=body, cast_to=object)["results"],
    }


def stream(client, model, ended):
    for _ in range(MOST_REQUESTS):
        try:
            events = client.completions.create(
                model=model,
                prompt="1, 2,",
                max_tokens=TOKENS,
                stream=True,
                stream_options={"include_usage": True},
                extra_body={"ignore_eos": True},
            )
            got = max((event.usage.completion_tokens for event in events if event.usage), default=0)
            outcome = "whole" if got == TOKENS else f"cut after {got} tokens"
        except Exception as error:
            outcome = repr(error)
        sys.stdout.write(json.dumps([model, outcome]) + "\n")
        sys.stdout.flush()
        # The pause leaves the machine's few cores to the engine that starts.
        if ended.wait(0.5):
            return


if __name__ == "__main__":
    command, url, key, *models = sys.argv[1:]
    client = openai.OpenAI(base_url=url, api_key=key, max_retries=0, timeout=300)
    if command == "ask":
        print(json.dumps(ask(client)))
    else:
        ended = threading.Event()
        for model in models:
            threading.Thread(target=stream, args=(client, model, ended)).start()
        sys.stdin.read()
        ended.set()
