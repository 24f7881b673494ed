"""The benchmarks' HTTP client, beside the lab's hosts: `client.py VERB URL[,URL] MODEL [NUMBER...]`."""

import http.client
import json
import select
import statistics
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor


class Client:
    def __init__(self, urls: str, model: str) -> None:
        self._urls, self._model = urls.split(","), model

    def _request(self, url: str, tokens: int, stream: bool = False) -> urllib.request.Request:
        body = {"model": self._model, "prompt": "Once upon a time", "max_tokens": tokens, "ignore_eos": True}
        data = json.dumps(body | {"stream": stream}).encode()
        return urllib.request.Request(f"{url}/completions", data, {"Content-Type": "application/json"})

    def first_tokens(self, rounds: int) -> None:
        """The seconds to the first token at each URL, which take turns at going first."""
        waits: dict[str, list[float]] = {url: [] for url in self._urls}
        for index in range(rounds):
            for url in self._urls[:: -1 if index % 2 else 1]:
                began = time.monotonic()
                with urllib.request.urlopen(self._request(url, 1, stream=True), timeout=60) as response:
                    next(line for line in response if line.startswith(b"data: {"))
                    waits[url].append(time.monotonic() - began)
                    response.read()
        print(json.dumps(list(waits.values())))

    def complete(self, tokens: int = 1, seconds: float = 3) -> bool:
        request = self._request(self._urls[0], tokens)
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

    def traffic(self, milliseconds: int) -> None:
        """Until stdin closes."""
        answers = []
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            answered = self.complete(seconds=milliseconds / 1000)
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
