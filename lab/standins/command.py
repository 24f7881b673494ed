"""The stand-in for pulumi-command: local.Command and remote.Command."""

import os
import secrets
import signal
import subprocess
import threading
from abc import abstractmethod
from contextlib import suppress

from .output import Output
from .resource import UNKNOWN, Call, Failure, Plugin, Properties, Resource

_SHARED = {
    **dict.fromkeys(("create", "update", "delete", "stdin"), str),
    "triggers": [object],
    "logging": ("stdout", "stderr", "stdoutAndStderr", "none"),
    "addPreviousOutputInEnv": (False,),
}
_ENDPOINT = {
    **dict.fromkeys(("host", "user", "privateKey", "hostKey", "agentSocketPath"), str),
    **dict.fromkeys(("port", "dialErrorLimit", "perDialTimeout"), int),
}


class Command(Resource):
    replacing = frozenset({"triggers"})
    required = ("addPreviousOutputInEnv",)  # its default, true, is not implemented

    def preview(self, state: Properties | None, inputs: Properties) -> Properties:
        # As in the real plugin, an input that is merely added leaves the old output standing.
        if state and all(state.get(key, inputs.get(key)) == inputs.get(key) != UNKNOWN for key in self.shape):
            return _streams(state) | inputs
        return inputs | {"stdout": UNKNOWN, "stderr": UNKNOWN}

    def create(self, call: Call, inputs: Properties) -> tuple[str, Properties]:
        state = inputs | _streams({}) | self._run(call, inputs.get("create"), inputs)
        return call.name + secrets.token_hex(4), state

    def update(self, call: Call, resource_id: str, state: Properties, inputs: Properties) -> Properties:
        return inputs | _streams(state) | self._run(call, inputs.get("update", inputs.get("create")), inputs)

    def delete(self, call: Call, resource_id: str, state: Properties) -> None:
        self._run(call, state.get("delete"), state)

    def _run(self, call: Call, command: str | None, inputs: Properties) -> Properties:
        if command is None:
            return {}
        output = Output(call, inputs.get("logging", "stdoutAndStderr"))
        return output.result(command, self.execute(call, command, inputs, output))

    @abstractmethod
    def execute(self, call: Call, command: str, inputs: Properties, output: Output) -> str | None:
        """Run the command, and say how it failed if it did."""


def _streams(state: Properties) -> Properties:
    return {stream: state.get(stream, "") for stream in ("stdout", "stderr")}


class LocalCommand(Command):
    shape = _SHARED | {"interpreter": [str], "dir": str, "environment": {"*": str}}

    def execute(self, call: Call, command: str, inputs: Properties, output: Output) -> str | None:
        argv = [*(inputs.get("interpreter") or ["/bin/sh", "-c"]), command]
        env = os.environ | inputs.get("environment", {})
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                argv, cwd=inputs.get("dir"), env=env, stdin=pipe, stdout=pipe, stderr=pipe
            )
        except OSError as error:
            return str(error)

        def feed() -> None:
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(inputs.get("stdin", "").encode())

        def kill_on_cancel() -> None:
            call.cancelled.wait()
            process.kill()

        threading.Thread(target=kill_on_cancel, daemon=True).start()
        assert process.stdout and process.stderr
        with process.stdout as out, process.stderr as err:
            output.collect(feed, lambda n: os.read(out.fileno(), n), lambda n: os.read(err.fileno(), n))
        status = process.wait()
        if status < 0:
            return f"signal: {str(signal.strsignal(-status)).lower()}"
        return f"exit status {status}" if status else None


class RemoteCommand(Command):
    shape = _SHARED | {"connection": _ENDPOINT | {"proxy": _ENDPOINT}}

    def execute(self, call: Call, command: str, inputs: Properties, output: Output) -> str | None:
        from . import ssh  # slow to import, and a preview never dials

        with ssh.connect(call, inputs["connection"]) as transport:
            try:
                channel = transport.open_session()
                channel.exec_command(command)
            except ssh.ERRORS as error:
                raise Failure(f"ssh: {error}") from error

            def feed() -> None:
                with suppress(*ssh.ERRORS):
                    channel.sendall(inputs.get("stdin", "").encode())
                    channel.shutdown_write()

            output.collect(feed, channel.recv, channel.recv_stderr)
            status = channel.recv_exit_status()
        if status < 0:
            return "wait: remote command exited without exit status or exit signal"
        return f"Process exited with status {status}" if status else None


PLUGIN = Plugin(
    "1.2.1", {}, {"command:local:Command": LocalCommand(), "command:remote:Command": RemoteCommand()}
)
