"""No command passes over an input, or loses or exposes a file."""

import json
import shlex
import sys

import numpy as np
import pytest
from suite_helpers import environment

NEGATE = "x = f32[3] parameter(0)\nROOT r = f32[3] negate(x)\n"
X = np.float32([1, 2, 3])
RUNNER = """import json, os, sys, numpy as np
print(json.dumps({"protocol": 1, "name": "chip", "version": "1", "contract": "ieee"}), flush=True)
for line in sys.stdin:
    case = json.loads(line)["case"]
    x = np.load(case + "/arg0.npy")
    for n, y in enumerate(eval(os.environ["OUTPUTS"] + ",")):
        np.save(f"{case}/out{n}.npy", np.asarray(y, x.dtype))
    print(json.dumps({"status": "ok"}), flush=True)
"""
CHIP = "exec:" + shlex.join([sys.executable, "-c", RUNNER])


@pytest.fixture
def case(tmp_path):
    (folder := tmp_path / "case").mkdir()
    (folder / "module.hlo").write_text(NEGATE)
    np.save(folder / "arg0.npy", X)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("-x * (1 + 1e-6), x", "x * np.nan, x", "wrong NaNs and infinities 0 -> 500"),
        (
            "-x * (1 + 1e-6), x",
            "np.where(x == x[0], np.inf, -x * (1 + 1e-6)), x",
            "wrong NaNs and infinities 0 -> 1",
        ),
        ("np.where(x == x[0], 9, -x), x", "np.where(abs(x) >= abs(x[0]), 9, -x), x", "failed elements 1 ->"),
        (
            "np.where(x == x[0], 9, -x), x",
            "np.where(x == x[0], 9, -x), np.where(x == x[0], 9, x)",
            "failed outputs 1 -> 2",
        ),
        ("-x * 1.1, x", "-x * 50, x", "lost accuracy"),
    ],
)
def test_a_known_failure_that_gets_worse_is_a_regression(hloracle, tmp_path, before, after, change):
    (tmp_path / "a.hlo").write_text("x = f32[500] parameter(0)\ny = negate(x)\nz = tuple(y, x)")
    words = "suite", tmp_path, "--backend", CHIP
    hloracle(*words, "--update", "--reason", "known", env=environment(OUTPUTS=before))
    hloracle(*words, env=environment(OUTPUTS=before))
    assert change in hloracle(*words, status=1, env=environment(OUTPUTS=after)).stdout


def test_a_line_without_counts_holds_sees_all_nan_and_gains_them(hloracle, tmp_path):
    (tmp_path / "a.hlo").write_text("x = f32[500] parameter(0)\ny = negate(x)")
    (tmp_path / "baselines").mkdir()
    (file := tmp_path / "baselines/exec-chip.txt").write_text(
        'hloracle baseline 1\na as-written fail ulp=17 bits=20 known="off"\n'
    )
    words, off = ("suite", tmp_path, "--backend", CHIP), environment(OUTPUTS="-x * (1 + 1e-6)")
    hloracle(*words, env=off)
    hloracle(*words, status=1, env=environment(OUTPUTS="x * np.nan"))
    hloracle(*words, "--update", env=off)
    assert "failed=500 nonfinite=0 known=off" in file.read_text()


def test_stored_inputs_are_used_unless_others_are_asked_for(hloracle, case, tmp_path):
    (tmp_path / "plain.hlo").write_text(NEGATE)
    assert "-1, -2, -3" in hloracle("run", case / "module.hlo").stdout
    for flags in (["--inputs", "normal"], ["--inputs", "wide"], ["--seed", 0], ["--seed", 4]):
        assert hloracle("run", case, *flags).stdout == hloracle("run", tmp_path / "plain.hlo", *flags).stdout
        assert "--args gives others" in hloracle("run", case, "--args", case, *flags, status=2).stderr


def test_arrays_under_another_name_are_not_passed_over(hloracle, case):
    (case / "arg0.npy").rename(case / "x.npy")
    for command in ("run", "check", "suite"):
        done = hloracle(command, case, status=2)
        assert "has x.npy, but no arg0.npy" in done.stdout + done.stderr
    assert "-1, -2, -3" in hloracle("run", case, "--args", case / "x.npy").stdout


def test_run_removes_its_own_stale_outputs_and_no_others(hloracle, case):
    hloracle("run", "-", "--out", case, input="x = s32[] constant(1)\ny = tuple(x, x, x)")
    hloracle("run", case, "--out", case)
    assert [path.name for path in case.glob("out*")] == ["out0.npy"]
    np.save(case / "out1.npy", X)
    before = contents(case)
    assert "out1.npy is not hloracle's" in hloracle("run", case, "--out", case, status=2).stderr
    assert contents(case) == before


@pytest.mark.parametrize(
    "words",
    [
        "check case/module.hlo --json case/module.hlo",
        "check case --html case/arg0.npy",
        "check case --contract mine.json --json link.json",
        "check case --json a --html ./a",
        "run case --args case/out0.npy --out case",
        "opt case --out case/module.hlo",
        "layout case/module.hlo --backend cpu --out case/module.hlo",
        "report results.json --json results.json",
        "suite . --export .",
        "suite case --export .",
        "suite . --junit case/module.hlo",
        "reduce case/module.hlo --test true --out case",
        "compare case/module.hlo case --out case",
    ],
)
def test_no_command_replaces_what_it_reads(hloracle, case, tmp_path, words):
    (tmp_path / "mine.json").write_text("{}")
    (tmp_path / "link.json").symlink_to("mine.json")
    hloracle("run", case, "--out", case)
    hloracle("check", case, "--json", tmp_path / "results.json")
    before = contents(tmp_path)
    complaint = hloracle(*words.split(), cwd=tmp_path, status=2).stderr
    assert ("would replace" in complaint or "both name" in complaint) and contents(tmp_path) == before


@pytest.mark.parametrize(
    "words", ["check case --json out/a.json", "run case --out out", "reduce case --test true --out out"]
)
def test_what_is_private_stays_so(hloracle, case, tmp_path, words):
    hloracle(*words.split(), cwd=tmp_path)
    paths = [tmp_path / "out", *(tmp_path / "out").iterdir()]
    for path in paths:
        path.chmod(0o700)
    hloracle(*words.split(), cwd=tmp_path)
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o700}


def test_reducing_again_keeps_the_users_files(hloracle, case, tmp_path):
    words = "reduce", case, "--test", "true", "--out", (out := tmp_path / "out")
    hloracle(*words)
    (out / "custom-call-notes.txt").write_text("mine")
    hloracle(*words)
    np.save(out / "actual3.npy", X)
    assert "actual3.npy would be overwritten" in hloracle(*words, status=2).stderr
    assert (out / "custom-call-notes.txt").exists() and (out / "actual3.npy").exists()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_flipped_bit_of_an_archive_changes_a_result(hloracle, case, save):
    save(archive := case / "a.npz", x=X)
    whole = archive.read_bytes()
    for place in range(whole.index(b"PK\1\2") - 14, whole.index(b"PK\1\2")):
        archive.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        done = hloracle("run", case, "--args", archive, status=None)
        assert "-1, -2, -3" in done.stdout or (done.returncode == 2 and "a.npz" in done.stderr)


def test_a_byte_that_is_no_predicate_is_refused(hloracle, tmp_path):
    np.save(tmp_path / "p.npy", np.uint8([1, 2]).view(bool))
    done = hloracle("run", "-", "--args", tmp_path / "p.npy", input="x = pred[2] parameter(0)", status=2)
    assert "p.npy: element 1 is the byte 0x02, which is no value of pred" in done.stderr


@pytest.mark.parametrize("rewritten", ["x + 1", "x[:2]"])
def test_an_input_that_changes_during_the_run_is_an_error(hloracle, case, rewritten):
    (case / "module.hlo").write_text(NEGATE.replace("[3]", "[400000]"))
    np.save(case / "arg0.npy", np.ones(400000, "f4"))
    outputs = f"np.save({str(case / 'arg0.npy')!r}, {rewritten}) or -x"
    done = hloracle("check", case, "--backend", CHIP, env=environment(OUTPUTS=outputs), status=2)
    assert "changed while it was in use" in done.stderr


def test_junit_has_the_reason_as_text_and_no_two_tests_of_one_name(hloracle, case, tmp_path):
    from xml.etree import ElementTree

    hloracle(
        "check",
        case,
        "--backend",
        CHIP,
        "--json",
        results := tmp_path / "r.json",
        env=environment(OUTPUTS="x"),
        status=1,
    )
    results.write_text(json.dumps(json.loads(results.read_text()) | {"gaps": ["one is lost", "another too"]}))
    hloracle("report", results, "--junit", tmp_path / "r.xml", status=1)
    tests = list(ElementTree.parse(tmp_path / "r.xml").iter("testcase"))
    assert len({test.get("name") for test in tests}) == 3
    assert all(test[0].text.startswith(test[0].get("message")) and test[0].get("message") for test in tests)
