"""What monitoring's lab tests share: a receiver of webhooks and mail, and questions to Prometheus."""

import json

from lab.deployment import eventually

OPERATOR = "192.0.2.1"
WEBHOOK = f"http://{OPERATOR}:9400/hook?token=s3cr3t-of-the-hook"
MAIL_SERVER = f"{OPERATOR}:9425"

# It appends what it receives to the file that it is given, one JSON object a line.
_RECEIVER = """
import email, email.policy, http.server, json, socketserver, sys, threading
def note(**what):
    with open(sys.argv[1], "a") as file:
        file.write(json.dumps(what) + "\\n")
class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        note(path=self.path, **json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(200)
        self.end_headers()
    def log_message(self, *_): pass
class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 lab\\r\\n")
        to = []
        for line in self.rfile:
            to += [line.decode()[9:].strip(">\\r\\n")] if line.startswith(b"RCPT") else []
            if line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\\r\\n")
                text = b"".join(iter(self.rfile.readline, b".\\r\\n"))
                mail = email.message_from_bytes(text, policy=email.policy.default)
                note(to=to, text=mail.get_body().get_content())
            self.wfile.write(b"221 bye\\r\\n" if line.startswith(b"QUIT") else b"250 ok\\r\\n")
threading.Thread(target=socketserver.TCPServer((sys.argv[2], 9425), Mail).serve_forever).start()
http.server.HTTPServer((sys.argv[2], 9400), Hook).serve_forever()
"""


class Receiver:
    """On the operator's machine, until the lab ends."""

    def __init__(self, lab):
        self._file = lab.project / "received.jsonl"
        self._file.touch()
        lab.popen(["python", "-c", _RECEIVER, str(self._file), OPERATOR])

    def messages(self, having):
        lines = self._file.read_text().split("\n")[:-1]
        return [one for one in map(json.loads, lines) if having in one]

    def await_alert(self, status, name, host):
        def found():
            alerts = (one for message in self.messages("alerts") for one in message["alerts"])
            wanted = {"alertname": name, "host": host}.items()
            return next(
                (one for one in alerts if one["status"] == status and one["labels"].items() >= wanted), None
            )

        return eventually(found, 180, explain=self._file.read_text)


def query(cluster, text, at=None):
    """Asked on monitoring's own host. Returns the samples."""
    argv = ["curl", "-sS", f"{cluster.stack_plan.monitoring_url('prometheus')}/api/v1/query"]
    argv += ["--data-urlencode", f"query={text}", *(["-d", f"time={at}"] if at else [])]
    answer = json.loads(cluster.lab.on(cluster.stack_plan.monitoring.name, argv).stdout)
    assert answer["status"] == "success", answer
    return answer["data"]["result"]


def await_targets(cluster, count):
    """Until Prometheus has that many, and all answer."""

    def answering():
        return [one["value"][1] for one in query(cluster, "up")] == ["1"] * count

    eventually(answering, every=1, explain=lambda: str(query(cluster, "up")))


def containers_of(cluster, host):
    """Monitoring's, with their ids."""
    listed = cluster.lab.on(host, ["docker", "ps", "--all", "--format", "{{.Names}} {{.ID}}"]).stdout
    found = (line.partition(".monitoring-")[2].split() for line in listed.splitlines())
    return {name.rpartition("-")[0]: id for name, id in filter(None, found)}
