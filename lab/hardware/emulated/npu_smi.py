"""`npu-smi` and `upgrade-tool`. In a container they show the cards that are mapped in."""

from . import cards, profiles, state

IDLE_MIB, PROCESS_MIB = 3400, 58472
FACTORY_FIRMWARE = "7.1.0.7.220"
USAGE = "Usage: npu-smi info <watch|proc|-h|-m|-l|-t type> [Options...]"


def main(argv: list[str]) -> int:
    mapped = cards.ascend_mapped()
    if not mapped or not state.exists("/dev/davinci_manager"):
        print(
            "DrvMngGetConsoleLogLevel failed. (g_conLogLevel=3)\ndcmi module initialize failed. ret is -8005"
        )
        return 187
    if state.fault("garbled-smi"):
        print("npu-smi ?? \ufffd\ufffd table layout 9\n| 0 ~~ 0x7f3a |")
        return 0
    match argv:
        case ["info"]:
            _overview(mapped)
        case ["info", "-l"]:
            _fields({"Total Count": len(mapped)})
            for card in mapped:
                print()
                _fields({"NPU ID": card, "Chip Count": 1})
        case ["info", "-m"]:
            _chip_map(mapped)
        case ["info", "-t", "board" | "health" as topic, "-i", number, *_] | [
            "info",
            "-i",
            number,
            "-t",
            "board" | "health" as topic,
            *_,
        ]:
            if number not in map(str, mapped):
                print(f"Invalid card id.\nError parameter of -i\n{USAGE}")
                return 215
            _fields(_board(int(number)) if topic == "board" else _health_report(int(number)))
        case _:
            print(USAGE)
            return 215
    return 0


def upgrade_tool(_: list[str]) -> int:
    version = state.read("firmware-installed") or FACTORY_FIRMWARE
    print("{")
    for card in cards.ascend_mapped():
        for number, component in {0: "nve", 3: "uefi", 8: "imu", 9: "imp"}.items():
            print(f"Get component version({version}) succeed for deviceId({card}), componentType({number}).")
            print(f'{{"device_id":{card}, "component":{component}, "version":{version}}}')
    print("}")
    return 0


def _overview(mapped: list[int]) -> None:
    profile, version = profiles.current(), state.read("driver-running")
    holders = {card: cards.holder(card) for card in mapped}
    thin, thick = ("+" + "+".join(mark * width for width in (27, 15, 52)) + "+" for mark in "-=")

    def row(first: str, second: object, third: str) -> str:
        return f"| {first:<26}| {second!s:<14}| {third:<51}|"

    lines = [
        "+" + "-" * 96 + "+",
        f"| {f'npu-smi {version:<25}Version: {version}':<95}|",
        thin,
        row("NPU   Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)"),
        row("Chip", "Bus-Id", "AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)"),
        thick,
    ]
    for card, pid in holders.items():
        used = IDLE_MIB + (0 if pid is None else PROCESS_MIB)
        lines += [
            row(f"{card:<6}{profile.card}", _health(card), f"{93.5 + card:<12}{38:<18}0    / 0"),
            row("0", f"0000:{profiles.bus(card)}", f"{0:<12}{'0    / 0':<18}{used:<5}/ {profile.memory_mib}"),
            thick,
        ]
    lines += [thin, row("NPU     Chip", "Process id", f"{'Process name':<25}| Process memory(MB)"), thick]
    for card, pid in holders.items():
        if pid:
            lines += [row(f"{card:<8}0", pid, f"{cards.process_name(pid):<25}| {PROCESS_MIB}"), thick]
        else:
            lines += [f"| {f'No running processes found in NPU {card}':<95}|", thick]
    print("\n".join(lines))


def _chip_map(mapped: list[int]) -> None:
    rows: list[tuple[object, ...]] = [("NPU ID", "Chip ID", "Chip Logic ID", "Chip Name")]
    for logical, card in enumerate(mapped):
        rows += [(card, 0, logical, f"Ascend {profiles.current().card}"), (card, 1, "-", "Mcu")]
    for row in rows:
        print("\t" + " ".join(f"{cell!s:<30}" for cell in row))


def _board(card: int) -> dict[str, object]:
    return {
        "NPU ID": card,
        "Manufacturer": "Huawei",
        "Serial Number": f"LAB{state.read('index'):0>4}{card:04}",
        "Software Version": state.read("driver-running"),
        "Firmware Version": state.read("firmware-running") or FACTORY_FIRMWARE,
        "Compatibility": "OK",
        "PCIe Bus Info": f"0000:{profiles.bus(card)}",
        "PCI Vendor ID": "0x19E5",
        "PCI Device ID": "0xD802",
        "Chip Count": 1,
    }


def _health(card: int) -> str:
    return "Alarm" if state.fault("card-alarm", card) else "OK"


def _health_report(card: int) -> dict[str, object]:
    code, text = ("NA", "NA") if _health(card) == "OK" else ("8C084E00", "event state=Heartbeat Lost.")
    return {"Health Status": _health(card), "Error Code": code, "Error Information": text}


def _fields(fields: dict[str, object]) -> None:
    for name, value in fields.items():
        print(f"\t{name:<31}: {value}")
