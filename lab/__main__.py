"""`python -m lab`: the lab from a terminal. LAB_DIR names its directory, .lab/ by default."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from lab import Lab, LabError, tools
from lab.paths import CHECKOUT
from lab.stack import Stack

app = typer.Typer(help="Test hosts on this machine.", add_completion=False, pretty_exceptions_enable=False)
DIRECTORY = Path(os.environ.get("LAB_DIR") or CHECKOUT / ".lab")
Arguments = Annotated[list[str] | None, typer.Argument()]


def announce_tools() -> None:
    print(f"lab: {tools.describe()}", file=sys.stderr, flush=True)


@app.command()
def setup() -> None:
    """Install what the lab needs, into .tools/ and from Debian's packages."""
    from lab.setup import install_all

    install_all()
    announce_tools()


@app.command()
def up(
    stack: Annotated[str, typer.Argument(help="A stack's name, or the path of a stack file.")],
    engine: Annotated[str | None, typer.Option(help="real (the default on cpu) or emulated")] = None,
) -> None:
    """Boot a stack's hosts."""
    announce_tools()
    engine = engine or ("real" if Stack.read(stack).platform == "cpu" else "emulated")
    lab = Lab.up(stack, engine, directory=DIRECTORY, detach=True)
    with (lab.ssh_dir / "known_hosts").open("a") as known_hosts:
        for host in lab.hosts.values():
            for key in host.disk.glob("etc/ssh/ssh_host_*_key.pub"):
                known_hosts.writelines(f"{address} {key.read_text()}" for address in host.addresses)
            print(
                f"{host.name}: {', '.join(host.addresses)} (cgroup v{host.cgroup_version}, {engine} engine)"
            )
    (lab.directory / "bin" / "tools.txt").write_text(tools.describe())
    print(f"The project's copy is {lab.project}. Next: python -m lab run -- pulumi up")


@app.command(context_settings={"allow_interspersed_args": False})
def run(command: list[str]) -> None:
    """Run a command beside the hosts, in the lab's copy of the project."""
    lab = Lab(DIRECTORY)
    print(f"lab: {(lab.directory / 'bin' / 'tools.txt').read_text()}", file=sys.stderr, flush=True)
    argv = [*lab.controller.enter(lab.project), *command]
    terminal = {name: os.environ[name] for name in ("TERM", "COLUMNS", "NO_COLOR") if name in os.environ}
    os.execve(argv[0], argv, lab.env | terminal)


@app.command()
def crash(host: str) -> None:
    """Cut a host's power."""
    Lab(DIRECTORY).crash(host)


@app.command()
def boot(host: str) -> None:
    """Power a host on."""
    Lab(DIRECTORY).boot(host)


@app.command()
def fault(host: str, name: str, arguments: Arguments = None) -> None:
    """Cause a fault on a host. docs/lab.md lists them."""
    Lab(DIRECTORY).fault(host, name, *arguments or [])


@app.command()
def mend(host: str, name: str, arguments: Arguments = None) -> None:
    """Undo a fault."""
    Lab(DIRECTORY).mend(host, name, *arguments or [])


@app.command()
def down() -> None:
    """End the lab and remove its files."""
    if (DIRECTORY / "lab.json").exists():
        Lab(DIRECTORY).down()


@app.command()
def demo() -> None:
    """Serve a real model on two hosts, ask it a question, and take it all down."""
    from lab.demo import run_demo

    announce_tools()
    run_demo()


if __name__ == "__main__":
    try:
        app(prog_name="python -m lab")
    except LabError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
