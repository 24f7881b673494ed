"""Runs in Grafana's container, since no package source of the lab has Grafana. It draws nothing.

It reads the files that Grafana's variables name, writes in the data folder, and answers /api/health. So it
shows that the container's user can do those things, and no more.
"""

import http.server
import os
import signal
import sys
from pathlib import Path


class Health(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200 if self.path == "/api/health" else 404)
        self.end_headers()


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    provisioned = [*Path(os.environ["GF_PATHS_PROVISIONING"]).glob("*/*.yml")]
    for path in [*provisioned, Path(os.environ["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])]:
        print(f"read {len(path.read_bytes())} bytes of {path}", flush=True)
    database = Path("/var/lib/grafana/database")
    # Grafana too takes the password only when it makes its database.
    if not database.exists():
        database.mkdir(mode=0o750)
        (database / "admin").write_text(Path(os.environ["GF_SECURITY_ADMIN_PASSWORD__FILE"]).read_text())
    http.server.HTTPServer(("", int(os.environ["GF_SERVER_HTTP_PORT"])), Health).serve_forever()


if __name__ == "__main__":
    main()
