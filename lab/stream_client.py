"""The program behind `lab.streams`. It counts tokens, since vLLM ends an aborted stream with [DONE] too."""

import http.client
import json
import sys
import threading
import time
from typing import Any, NamedTuple

_RETRY_SECONDS = 0.3


class Clients(NamedTuple):
    address: str
    model: str
    key: str | None
    results: str
    """The file that gets a line of JSON for each request."""
    clients: int
    shortest: int
    patience: float

    def run(self) -> None:
        """Until stdin closes, and then until each has its answer."""
        stopping = threading.Event()
        # Of different lengths, so that the engine is never idle.
        for index in range(self.clients):
            tokens = self.shortest + index * self.shortest // 4
            threading.Thread(target=self._keep_asking, args=(tokens, stopping)).start()
        sys.stdin.read()
        stopping.set()

    def _keep_asking(self, tokens: int, stopping: threading.Event) -> None:
        with open(self.results, "ab", 0) as results:
            while not stopping.is_set():
                seen = self._ask(tokens) | {"ended": time.monotonic()}
                results.write(json.dumps(seen).encode() + b"\n")
                time.sleep(0 if seen["kind"] == "whole" else _RETRY_SECONDS)

    def _ask(self, tokens: int) -> dict[str, Any]:
        body = {"model": self.model, "prompt": "1, 2,", "max_tokens": tokens, "ignore_eos": True}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.key}"}
        got = 0
        seen: dict[str, Any] = {"kind": "unreachable"}
        try:
            link = http.client.HTTPConnection(self.address, timeout=self.patience)
            link.request("POST", "/v1/completions", json.dumps(body), headers)
            response = link.getresponse()
            if response.status != 200:
                seen = {"kind": response.status, "retry": response.getheader("Retry-After")}
                seen["body"] = response.read().decode()
                return seen | {"health": self._health()}
            seen = {"kind": "cut"}
            for line in response:
                if line.startswith(b"data: {") and (usage := json.loads(line[6:]).get("usage")):
                    got = usage["completion_tokens"]
        except (OSError, ValueError, http.client.HTTPException):
            pass
        return {"kind": "whole"} if got == tokens else seen

    def _health(self) -> int:
        link = http.client.HTTPConnection(self.address, timeout=self.patience)
        link.request("GET", "/health")
        return link.getresponse().status


if __name__ == "__main__":
    Clients(*json.loads(sys.argv[1])).run()
