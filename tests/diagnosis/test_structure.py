"""Errors that no phrase describes: wrappers, the vendors' codes, and common kinds."""

import pytest

from vllm_cluster.diagnosis import diagnose
from vllm_cluster.diagnosis.codes import SCHEMES
from vllm_cluster.diagnosis.signatures import causes, signatures

CANN_WRAPPER = [
    "RuntimeError: copy:compiler_depend.ts:9 NPU function error: call aclnnOdd failed, error code is 561103",
    "[ERROR] 2026-01-05-10:00:00 (PID:7, Device:0, RankID:-1) ERR00100 PTA call acl api failed.",
]
REASON = "the ninth table is upside down[FUNC:Tile][FILE:odd.cc][LINE:4]"
OUTER = "Launch of Odd failed.[FUNC:Launch][FILE:run.cc][LINE:8]"
NCCL_WRAPPER = "RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)"


def of(*lines):
    return diagnose({"": "\n".join(lines)})


def ids(*lines):
    return [finding.id for finding in of(*lines).findings]


@pytest.mark.parametrize(
    "report",
    [
        ["EZ9999: Inner Error!", f"EZ9999[PID: 7] 2026-01-05-10:00:00.1.2 (EZ9999):  {REASON}"],
        ["EZ9999: Inner Error!", f"EZ9999  {REASON}"],
        [
            f"[PID: 7] 2026-01-05-10:00:00.1.2 Odd_Error(EZ7001): {REASON}",
            "Solution: see if NPU out of memory",
        ],
        [f"        {REASON}"],
    ],
)
@pytest.mark.parametrize(
    "prefix", ["", "(VllmWorker rank=3 pid=7) ERROR 01-05 10:00:00 [x.py:1] ", "vllm-1  | "]
)
def test_canns_innermost_message_is_the_evidence(report, prefix):
    lines = [*CANN_WRAPPER, *report, "        TraceBack (most recent call last):", f"        {OUTER}"]
    diagnosis = of(*(prefix + line for line in lines))
    (finding,) = diagnosis.findings
    assert finding.id == "cann-failed"
    assert finding.evidence.endswith(REASON) and REASON in finding.cause and REASON in diagnosis.excerpt


def test_many_ranks_that_say_the_same_do_not_crowd_out_the_reason():
    wrappers = [f"RuntimeError: rank {rank} gave up" for rank in range(16)]
    assert REASON in of(*wrappers, *(f"EZ9999: [PID: {pid}] {REASON}" for pid in range(10, 26))).excerpt


@pytest.mark.parametrize(
    "lines",
    [
        ["h:1:1 [0] odd.cc:4 NCCL WARN the ring is square", NCCL_WRAPPER],
        [NCCL_WRAPPER, "ncclSystemError: System call failed.", "Last error:", "the ring is square"],
    ],
)
def test_nccls_own_words_are_the_evidence(lines):
    (finding,) = of(*lines).findings
    assert (finding.id, finding.evidence[-18:]) == ("nccl-failed", "the ring is square")


def test_a_wrapper_gives_way_to_what_it_wraps():
    assert ids(*CANN_WRAPPER, "EL0004: Failed to allocate memory.") == ["npu-out-of-memory"]
    assert ids("RuntimeError: init failed", "EI0006: Getting socket times out.") == ["hccl-ei0006"]
    assert ids(NCCL_WRAPPER, "Error while creating shared memory segment /dev/shm/x") == ["shm-too-small"]


def test_an_exact_code_is_not_hidden_by_what_follows_from_it():
    lines = ["NVRM: Xid (PCI:0000:3b:00): 79, x", "RuntimeError: No CUDA GPUs are available"]
    assert ids(*lines) == ["card-hardware", "no-platform"]


def test_a_bare_assertion_is_shown_with_what_it_asserted():
    frame = ['  File "x.py", line 3, in f', "    assert rows == 7", "           ^^^^^^^^^"]
    assert of(*frame, "AssertionError").excerpt == "AssertionError: assert rows == 7"


def test_a_wrapper_that_follows_an_unknown_error_is_not_blamed():
    assert ids("KeyError: 'gate'", NCCL_WRAPPER) == []


@pytest.mark.parametrize(
    ("line", "expected", "code"),
    [
        ("Communication_Error_Timeout(EI0002): A timeout occurs", "hccl-timeout", "EI0002"),
        ("EI0016: Value 9 for config algo is invalid.", "hccl-setting", "EI0016"),
        ("EI0777: of a later release", "hccl-failed", "EI0777"),
        ("EL0009: The stream resources are insufficient.", "npu-resources", "EL0009"),
        ("RuntimeError: ACL stream synchronize failed, error code:507035", "card-program-fault", "507035"),
        ("synchronize stream failed, runtime result = 507054", "card-hardware", "507054"),
        ("RuntimeError: HCCL function error: HcclGetRootInfo(&id), error code is 7", "hccl-failed", "7"),
        ("RuntimeError: CUDA error: an illegal memory access was encountered", "card-program-fault", "700"),
        (
            "RuntimeError: cudaGetDeviceCount(). Did NumCudaDevices() set an error? Error 803: x",
            "cuda-driver-mismatch",
            "803",
        ),
        ("NCCL WARN Cuda failure 217 'x'", "peer-access", "217"),
        ("RuntimeError: NCCL Error 5: x", "nccl-failed", "5"),
        ("[81.5] NVRM: Xid (PCI:0000:3b:00): 79, pid=1, x", "card-hardware", "79"),
        ("NVRM: Xid (PCI:0000:3b:00): 74, NVLink: x", "card-interconnect", "74"),
        ("NET/IB : Got completion from peer 192.0.2.2<5> with error 12, opcode 0", "mtu-mismatch", "12"),
        ("NET/IB: Got completion from peer 192.0.2.2<5> with status=10 opcode=0", "rdma-protection", "10"),
        ("NET/IB: Got completion from peer x with status=IBV_WC_WR_FLUSH_ERR(5) opcode", "rdma-aborted", "5"),
    ],
)
def test_a_code_names_its_family_and_its_meaning(line, expected, code):
    (finding,) = of(line).findings
    assert finding.id == expected
    assert f" {code} means that " in finding.cause


def test_a_flood_hides_no_code_that_differs_only_by_its_number():
    flood = ["NVRM: Xid (PCI:0000:3b:00): 13, x"] * 9000
    assert "card-hardware" in ids(*flood, "NVRM: Xid (PCI:0000:3b:00): 79, x", *flood)


@pytest.mark.parametrize(
    "line",
    [
        "[W105 10:00:00.1 socket.cpp:7] [c10d] no socket (errno: 99 - Cannot assign requested address).",
        "[W socket.cpp:7] [c10d] no IPv6 address (gai error: -2 - Name or service not known).",
        "x.py:3: UserWarning: Failed to load image extension: libpng.so: cannot open shared object file",
        "E0105 10:00:00.1 is how glog begins a line, and 507015 is a number of tokens",
        "h:1:1 [0] NCCL WARN a remark, after which all went well",
    ],
)
def test_what_healthy_programs_say_is_no_finding(line):
    assert ids(line) == []


def test_a_common_kind_comes_after_an_exact_cause_and_ends_with_the_start():
    missing = "ModuleNotFoundError: No module named 'extra'"
    assert ids(missing, *["ok"] * 300, "RuntimeError: CUDA out of memory") == [
        "cuda-out-of-memory",
        "library-missing",
    ]
    assert ids(missing, "INFO:     Application startup complete.") == []


def test_the_tables_name_only_what_exists():
    assert {id for one in signatures().values() for id in one.candidates} == set(causes())
    assert {family for scheme in SCHEMES for family in scheme.families} <= set(signatures())
    assert all(one.fix or len(one.candidates) > 1 for one in signatures().values())
    for scheme in SCHEMES:
        codes = [code for listed in scheme.families.values() for key in listed for code in key.split()]
        assert len(codes) == len(set(codes)) and set(scheme.words.values()) <= set(codes)
