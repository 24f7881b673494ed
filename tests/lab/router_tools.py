"""What the router's lab tests share: calls of its agent, plain requests, and a backend that echoes."""

import contextlib
import json
import subprocess
from typing import NamedTuple

from vllm_cluster.contract.codec import dumps
from vllm_cluster.contract.target import Target

# One SSH session, which makes a call for each line that it reads.
_SESSION = """
import json, sys
from vllm_cluster.agent.router import control
from vllm_cluster.contract.codec import dumps, from_json
from vllm_cluster.contract.target import Target
from vllm_cluster.remote import HostError, Session
host = Session(from_json(Target, json.loads(sys.argv[1]))).open()
for line in sys.stdin:
    name, *arguments = json.loads(line)
    try:
        print(dumps(host.call(getattr(control, name), *arguments)), flush=True)
    except HostError as error:
        print(dumps(str(error)), flush=True)
"""
_ECHO = """
import http.server, json, sys
class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        size = len(self.rfile.read(int(self.headers.get("content-length", 0))))
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.dumps({"port": self.server.server_port, "size": size, "headers": headers}).encode()
        self.send_response(200 if self.path == "/health" else int(sys.argv[2]))
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)
    do_GET = do_OPTIONS = do_POST
    def log_message(self, *_): pass
http.server.ThreadingHTTPServer(("", int(sys.argv[1])), Echo).serve_forever()
"""


class Answer(NamedTuple):
    status: int
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@contextlib.contextmanager
def session(cluster, host="head"):
    """Yields a function that calls the router's `control`. A refusal comes back as its text."""
    place = next(place for place in cluster.stack_plan.routers if place.name == host)
    argv = ["python", "-c", _SESSION, dumps(Target(*place.target))]
    with cluster.lab.popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def call(*request):
            print(dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        call.process = process
        try:
            yield call
        finally:
            process.kill()


def start_echo(cluster, port, status=200):
    """On the worker, until that loses power."""
    script = 'setsid python3 -c "$0" "$@" </dev/null >/dev/null 2>&1 &'
    cluster.lab.on("worker", ["sh", "-c", script, _ECHO, str(port), str(status)])


def request(cluster, path, body=None, *options, origin=None, key=True):
    argv = ["curl", "-sk", "-m", "60", "--path-as-is", "-w", "%{http_code}", *options]
    argv += ["-H", f"Authorization: Bearer {cluster.api_key}"] if key else []
    argv += ["-H", "Content-Type: application/json", "--data-binary", "@-"] if body is not None else []
    text = body if isinstance(body, str) else json.dumps(body)
    said = cluster.lab.run([*argv, (origin or cluster.stack_plan.origin) + path], input=text).stdout
    return Answer(int(said[-3:]), said[:-3])
