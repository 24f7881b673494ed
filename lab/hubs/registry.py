"""Debian's docker-registry, behind TLS that the lab's hosts trust, and a login if one is given."""

import json
import re

import bcrypt

from lab import Lab, disk
from lab.commands import capture

from .service import Service


class Registry(Service):
    def __init__(self, lab: Lab, user: str = "", password: str = "", port: int = 5000) -> None:
        super().__init__(lab, port)
        self._login = user, password
        certificate, key, users = (str(self.folder / name) for name in ("ca.crt", "key", "users"))
        subject = ["-subj", "/CN=lab", "-addext", f"subjectAltName=IP:{self.address.partition(':')[0]}"]
        capture(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "rsa:2048",
                "-nodes",
                "-keyout",
                key,
                "-out",
                certificate,
                *subject,
            ]
        )
        for host in lab.hosts:
            trusted = f"etc/docker/certs.d/{self.address}/ca.crt"
            disk.write(lab.path(host, "/"), trusted, (self.folder / "ca.crt").read_text())
        hashed = bcrypt.hashpw(password.encode(), bcrypt.gensalt(rounds=4)).decode()
        disk.write(self.folder, "users", f"{user}:{hashed}\n")
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.folder / "data")}},
            "http": {"addr": self.address, "tls": {"certificate": certificate, "key": key}},
            **({"auth": {"htpasswd": {"realm": "lab", "path": users}}} if user else {}),
        }
        self._start("docker-registry", "serve", disk.write(self.folder, "config.yml", json.dumps(config)))

    def push(self, host: str, image: str, name: str) -> str:
        """Publish a host's image as `address/name`, and return its digest. The host keeps no login."""
        user, password = self._login
        docker, reference = ["docker", "--config", "/run/lab/push"], f"{self.address}/{name}"
        if user:
            login = [*docker, "login", "--username", user, "--password-stdin", self.address]
            self.lab.on(host, login, input=password)
        self.lab.on(host, [*docker, "tag", image, reference])
        output = self.lab.on(host, [*docker, "push", reference]).stdout
        self.lab.on(host, [*docker, "rmi", reference])
        self.lab.on(host, [*docker, "logout", self.address])
        return str(re.findall(r"digest: (sha256:\w+)", output)[-1])
