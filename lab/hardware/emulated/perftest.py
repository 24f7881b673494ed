"""`ib_write_bw`, with the words and formats of linux-rdma/perftest. The two ends meet over TCP, as its do."""

import argparse
import socket
import sys
import time

from . import rdma, state

LINE = "-" * 87
# Recorded: 392 Gb/s of 400, and 110 on each of a DGX Spark's adapters.
_SHARE, _SPARK_GBIT = 0.98, 110


def ib_write_bw(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="ib_write_bw", allow_abbrev=False)
    for option, default in (("-i", 1), ("-p", 18515), ("-s", 65536), ("-q", 1), ("-D", 1), ("-x", 0)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("-d")
    parser.add_argument("--tclass", type=int)
    parser.add_argument("-F", action="store_true")
    parser.add_argument("--report_gbits", action="store_true")
    parser.add_argument("server", nargs="?")
    options = parser.parse_args(argv)
    found = [(number, one) for number, one in enumerate(rdma.adapters()) if options.d in (None, one.name)]
    if not found:
        return _fail(f"IB device {options.d} not found", " Unable to find the Infiniband/RoCE device")
    number, adapter = found[0]
    gbit = _SPARK_GBIT if state.read("profile") == "gb10" else adapter.rate * _SHARE
    # Entries 0 and 1 of a RoCE port hold no IPv4 address.
    reaches = adapter.layer == "InfiniBand" or (adapter.address and options.x >= 2)
    gbit = gbit / (3 if state.fault("slow-port", number) else 1) if reaches else 0
    try:
        connection = _meet(options.server, options.p)
    except OSError:
        return _fail(
            f"Couldn't connect to {options.server}:{options.p}", " Unable to init the socket connection"
        )
    with connection:
        connection.sendall(b"%f" % gbit)
        gbit = min(gbit, float(connection.recv(64)))
        if not gbit:
            return _fail("Failed to modify QP 100 to RTR", " Unable to Connect the HCA's through the link")
        time.sleep(600 if state.fault("test-hangs") else 0)
    _report(adapter.name, options.s, options.D, gbit, options.report_gbits)
    return 0


def _meet(server: str | None, port: int) -> socket.socket:
    if server:
        return socket.create_connection((server, port))
    print(f"\n{'*' * 36}\n* Waiting for client to connect... *\n{'*' * 36}")
    with socket.create_server(("", port)) as listener:
        return listener.accept()[0]


def _report(device: str, size: int, seconds: int, gbit: float, in_gbits: bool) -> None:
    unit, average = ("Gb", gbit) if in_gbits else ("MiB", gbit * 1e9 / 8 / 2**20)
    messages = gbit * 1e9 / 8 / size
    print(f"{LINE}\n                    RDMA_Write BW Test")
    print(f" Dual-port       : OFF\t\tDevice         : {device}\n{LINE}")
    print(f" #bytes     #iterations    BW peak[{unit}/sec]    BW average[{unit}/sec]   MsgRate[Mpps]")
    count = int(messages * seconds / 2)
    print(
        f" {size:<7}    {count:<10}       {0:<7.2f}            {average:<7.2f}\t\t     {messages / 1e6:<7.6f}"
    )
    print(LINE)


def _fail(*lines: str) -> int:
    print(*lines, sep="\n", file=sys.stderr)
    return 1
