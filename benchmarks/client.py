"""The benchmarks' HTTP client. It runs beside the lab's hosts: `client.py VERB URL MODEL [NUMBER...]`."""

import http.client
import json
import select
import statistics
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor


class Client:
    def __init__(self, url: str, model: str) -> None:
        self._url, self._model = url, model

    def complete(self, tokens: int = 1, seconds: float = 3) -> bool:
        body = {"model": self._model, "prompt": "Once upon a time", "max_tokens": tokens, "ignore_eos": True}
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self._url}/completions", json.dumps(body).encode(), headers)
        try:
            with urllib.request.urlopen(request, timeout=seconds) as response:
                return bool(json.load(response)["choices"])
        except (OSError, ValueError, http.client.HTTPException):
            return False

    def wait(self) -> None:
        deadline = time.monotonic() + 600
        while not self.complete(seconds=60):
            if time.monotonic() > deadline:
                sys.exit("no answer")
            time.sleep(0.1)

    def traffic(self) -> None:
        """Until stdin closes."""
        answers = []
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            answered = self.complete()
            answers.append((time.monotonic(), answered))
        print(json.dumps(answers))

    def load(self, clients: int, seconds: int, tokens: int) -> None:
        began = time.monotonic()

        def keep_asking(_: int) -> list[tuple[float, bool]]:
            results = []
            while (sent := time.monotonic()) < began + seconds:
                answered = self.complete(tokens, seconds=300)
                results.append((time.monotonic() - sent, answered))
            return results

        with ThreadPoolExecutor(clients) as pool:
            results = [result for own in pool.map(keep_asking, range(clients)) for result in own]
        waits = [wait for wait, answered in results if answered]
        rate = len(waits) * tokens / (time.monotonic() - began)
        print(json.dumps({"latency": statistics.median(waits), "longest": max(waits), "rate": rate}))


if __name__ == "__main__":
    verb, url, model, *numbers = sys.argv[1:]
    getattr(Client(url, model), verb)(*map(int, numbers))
