import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rjcheck

ROOT = Path(__file__).parents[3]
TWINS = ROOT / "tests/objects/twins/hip_lds"
CASE = ROOT / "tests/cases/ds2_load_address_overwritten"
MOVE = 0x7E020300  # v_mov_b32 v1, v0


def command(*arguments):
    program = [os.environ["RJCHECK"]] if "RJCHECK" in os.environ else [sys.executable, "-m", "rjcheck"]
    return subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "ask, arguments",
    [
        (lambda: rjcheck.pair(CASE / "b0.s", CASE / "bad.s"), ["pair", CASE / "b0.s", CASE / "bad.s"]),
        (lambda: rjcheck.object(TWINS / "b0.hsaco", str(TWINS / "bad-ds-offset.hsaco")),
         ["object", TWINS / "b0.hsaco", TWINS / "bad-ds-offset.hsaco"]),
        (lambda: rjcheck.scan(TWINS / "b0.hsaco"), ["scan", TWINS / "b0.hsaco"]),
        (lambda: rjcheck.rule("barrier_signal_isfirst_drop_scc"), ["rule", "barrier_signal_isfirst_drop_scc"]),
    ],
)
def test_a_report_is_the_commands(ask, arguments):
    report = ask()
    assert report.verdict == "refuted" and not report and report.findings
    assert str(report) == command(*arguments)
    printed = json.loads(command(*arguments, "--json"))
    printed.pop("rules", None)
    assert report.json == printed
    with pytest.raises(AssertionError) as failure:
        rjcheck.assert_proved(report)
    assert str(failure.value) == str(report)
    assert pickle.loads(pickle.dumps(report)) == report


def test_code_comes_in_any_form(tmp_path):
    (tmp_path / "a0.s").write_bytes(b"\xef\xbb\xbfv_mov_b32 v1, v0\r\n")
    (tmp_path / "a0.bin").write_bytes(MOVE.to_bytes(4, "little"))
    forms = [
        "v_mov_b32 v1, v0", b"v_mov_b32 v1, v0", [MOVE], (MOVE,), np.array([MOVE], dtype=np.uint32),
        MOVE.to_bytes(4, "little"), bytearray(MOVE.to_bytes(4, "little")),
        tmp_path / "a0.s", str(tmp_path / "a0.s"), tmp_path / "a0.bin",
    ]
    for form in forms:
        assert rjcheck.pair("v_or_b32 v1, 0, v0", form).verdict == "proved", form
        assert rjcheck.pair("v_or_b32 v1, 1, v0", form).verdict == "refuted", form
    # These bytes hold no NUL.
    assert rjcheck.pair("v_mov_b32 v1, v2", b"\x02\x03\x02\x7e")


def test_options_reach_the_checker():
    b0, a0 = "s_mov_b32 s1, s0", "s_and_b32 s1, s0, 0xff"
    refuted = rjcheck.pair(b0, a0, dead=["scc"])
    example = refuted.findings[0].counterexample
    assert example.given[0].location == {"kind": "sgpr", "index": 0}
    assert example.b0.bits == example.given[0].bits != example.a0.bits
    assert rjcheck.pair(b0, a0, dead="scc", replay=example.state).verdict == "refuted"
    assert rjcheck.pair(b0, a0, dead="scc", replay="s0=1").reasons[0].kind == "sampled"
    assert rjcheck.pair(b0, a0, dead="scc", preconditions="s0<256")
    assert rjcheck.pair(b0, a0, dead="scc", preconditions={"s0[31:8]": 0})

    swapped = "v_add_f32 v0, v1, v2", "v_add_f32 v0, v2, v1"
    assert not rjcheck.pair(*swapped)
    assert rjcheck.pair(*swapped, allow="nan-payload").relaxations == ("nan-payload",)
    assert rjcheck.Session(allow=["nan-payload"]).pair(*swapped)

    clause = "s_clause 1\ns_load_b32 s2, s[0:1], 0\ns_load_b32 s3, s[0:1], 4"
    assert not rjcheck.pair(clause, clause)
    assert rjcheck.Session(model={"policy": "hardware"}).pair(clause, clause)


def test_undecided_fails_a_test_too():
    report = rjcheck.Session(unroll=2).pair("s_mov_b32 s0, 0", "a: s_lshr_b32 s0, s0, 1\ns_cbranch_scc1 a", dead="scc")
    assert (report.verdict, report.reasons[0].kind) == ("undecided", "limit")
    with pytest.raises(AssertionError, match="UNDECIDED"):
        rjcheck.assert_proved(report)
    with pytest.raises(TypeError):
        rjcheck.assert_proved("proved")


def test_rules_objects_and_scans_in_memory():
    path = ROOT / "equivalence/rules/s_clause.rule"
    assert rjcheck.rule(path) and rjcheck.rule(path.read_text()) and rjcheck.rule(path.read_bytes())
    b0, a0 = ((TWINS / name).read_bytes() for name in ["b0.hsaco", "good-inline.hsaco"])
    assert rjcheck.object(b0, a0).json["summary"]["kernels"]["proved"] > 1
    assert rjcheck.object(b0, a0, kernel="transpose").json["summary"]["kernels"]["total"] == 1
    assert rjcheck.scan(a0) and not rjcheck.scan([a0, b0])
    assert "ds_2addr" in {finding.rule for finding in rjcheck.scan(b0).findings}


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda: rjcheck.pair("v_nop", "v_nope"), "A0:1:1"),
        (lambda: rjcheck.pair("", "v_nop"), "B0 holds no instruction"),
        (lambda: rjcheck.pair("v_nop", [1 << 32]), "word 0"),
        (lambda: rjcheck.pair("v_nop", [1.5]), "list of words"),
        (lambda: rjcheck.pair("v_nop", None), "list of words"),
        (lambda: rjcheck.pair("v_nop", b"\0\0\0"), "multiple of 4"),
        (lambda: rjcheck.pair("v_nop", Path("absent.s")), "absent.s"),
        (lambda: rjcheck.pair("v_nop", (TWINS / "b0.hsaco").read_bytes()), "ELF"),
        (lambda: rjcheck.pair("v_nop", "v_nop" + " " * (17 << 20)), "16 MiB"),
        (lambda: rjcheck.pair("v_nop", "v_nop", dead="w1"), "dead: `w1`"),
        (lambda: rjcheck.pair("v_nop", "v_nop", preconditions="exec"), "preconditions"),
        (lambda: rjcheck.rule("s_clouse"), "did you mean `s_clause`"),
        (lambda: rjcheck.rule("s_clause", replay="s0=1"), "one shape"),
        (lambda: rjcheck.object(b"no object", b"no object"), "B0: not a code object"),
        (lambda: rjcheck.object(TWINS / "b0.hsaco", TWINS / "b0.hsaco", code_object_index=-1), "out of range"),
        (lambda: rjcheck.scan([TWINS / "b0.hsaco", (TWINS / "b0.hsaco").read_bytes()[:200]]), "input 1"),
        (lambda: rjcheck.scan([]), "no such"),
        (lambda: rjcheck.Session(allow="fast-math"), "fast-math"),
        (lambda: rjcheck.Session(model="polcy=hardware"), "policy"),
        (lambda: rjcheck.Session(budget=0), "budget"),
        (lambda: rjcheck.Session(time_limit=-1), "time_limit"),
        (lambda: rjcheck.Session(threads=10**6), "threads"),
    ],
)
def test_bad_input_is_a_value_error(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()


def test_the_package_holds_the_command():
    ran = subprocess.run([sys.executable, "-m", "rjcheck", "pair", CASE / "b0.s", "-"], input=b"v_nop", capture_output=True)
    assert ran.returncode == 1 and ran.stdout.startswith(b"REFUTED")
    ran = subprocess.run([sys.executable, "-m", "rjcheck", "pair", "--json"], capture_output=True)
    assert ran.returncode == 2 and "Usage: rjcheck pair" in json.loads(ran.stdout)["error"]
    assert command("--version") == f"rjcheck {rjcheck.__version__}\n"
