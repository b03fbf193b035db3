"""The suite command: baselines, selection, shards and interruption."""

import json
import resource
import shlex
import signal
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import PROGRAM
from suite_helpers import MOCK, environment, logged, results_of, verdicts_of, wait_until, write_case


@pytest.fixture
def recorded(hloracle, tmp_path):
    """A suite of two cases, with the mock runner's baseline."""
    folder = tmp_path / "my cases"
    write_case(folder / "functions/tanh.hlo")
    write_case(folder / "negate.hlo", op="negate")
    hloracle("suite", folder, "--backend", MOCK, "--update")
    return folder


def with_fault(hloracle, folder, fault, *words, status):
    return hloracle(
        "suite", folder, "--backend", MOCK, *words, status=status, env=environment(MOCK_FAULT=fault)
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in (folder / "baselines").iterdir()}


@pytest.mark.parametrize(
    ("fault", "verdict", "words"),
    [
        ("blunt", "pass", "lost accuracy"),
        ("copy", "pass", "copies outside fusions rose from 0 to 1"),
        ("wrong", "fail", "new failure"),
        ("unsupported", "unsupported", "stopped running"),
        ("unreadable", "pass", "copies are no longer counted"),
    ],
)
def test_a_planted_regression_turns_it_red(hloracle, recorded, tmp_path, fault, verdict, words):
    hloracle("suite", recorded, "--backend", MOCK)
    files = ["--json", tmp_path / "r.json", "--junit", tmp_path / "r.xml", "--markdown", tmp_path / "r.md"]
    done = with_fault(hloracle, recorded, fault, "--filter", "tanh", *files, status=1)
    assert words in done.stdout
    assert verdicts_of(tmp_path / "r.json") == {"functions/tanh": verdict}
    assert words in ElementTree.parse(tmp_path / "r.xml").find(".//failure").get("message")
    assert words in (tmp_path / "r.md").read_text()

    replay = results_of(tmp_path / "r.json")[0]["replay"]
    assert f"replay: {replay}" in done.stdout
    assert words in hloracle(*shlex.split(replay)[1:], status=1, env=environment(MOCK_FAULT=fault)).stdout


def test_a_known_failure_keeps_its_reason_until_it_is_mended(hloracle, recorded):
    with_fault(hloracle, recorded, "wrong", "--update", "--reason", "ticket #7", status=0)
    assert "1 known to fail" in with_fault(hloracle, recorded, "wrong", status=0).stdout
    before = contents(recorded)
    with_fault(hloracle, recorded, "wrong", "--update", status=0)
    assert contents(recorded) == before
    assert b'known="ticket #7"' in before["exec-mock.txt"]
    assert "improved functions/tanh" in hloracle("suite", recorded, "--backend", MOCK).stdout


def test_a_case_that_is_gone_is_a_regression_until_the_update(hloracle, recorded):
    (recorded / "negate.hlo").unlink()
    assert "there is no such case" in hloracle("suite", recorded, "--backend", MOCK, status=1).stdout
    hloracle("suite", recorded / "functions", "--backend", MOCK, "--update")
    assert b"negate" in contents(recorded)["exec-mock.txt"]
    hloracle("suite", recorded, "--backend", MOCK, "--update")
    assert all(b"negate" not in text for text in contents(recorded).values())
    hloracle("suite", recorded, "--backend", MOCK)


def test_a_family_or_a_file_uses_the_baselines_above_it(hloracle, recorded):
    for part in ("functions", "functions/tanh.hlo"):
        assert "1 regressed" in with_fault(hloracle, recorded / part, "blunt", status=1).stdout


def test_the_digest_tells_a_changed_oracle_from_an_edited_case(hloracle, recorded):
    digest = recorded / "baselines/oracle.digest"
    digest.write_text(digest.read_text()[:-17] + "0" * 16 + "\n")
    assert "REGRESSED negate on oracle digest" in hloracle("suite", recorded, status=1).stdout
    write_case(recorded / "negate.hlo", op="abs")
    assert "1 cases are new or edited" in hloracle("suite", recorded).stdout


def test_a_case_that_crashes_is_not_called_edited(hloracle, recorded):
    assert "new or edited" not in with_fault(hloracle, recorded, "crash", status=1).stdout


def test_levels_that_were_recorded_are_run_again(hloracle, tmp_path):
    (tmp_path / "dot.hlo").write_text(
        "ENTRY e {\n a = f32[8,8] parameter(0)\n"
        " ROOT d = f32[8,8] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n}"
    )
    hloracle("suite", tmp_path, "--precision", "high", "--update")
    hloracle("suite", tmp_path, "--json", tmp_path / "r.json")
    assert [result["precision"] for result in results_of(tmp_path / "r.json")] == ["as-written", "high"]


def test_a_folder_without_baselines(hloracle, tmp_path):
    assert "holds no cases" in hloracle("suite", tmp_path, status=2).stderr
    write_case(tmp_path / "a.hlo")
    assert "no baseline" in hloracle("suite", tmp_path).stdout
    with_fault(hloracle, tmp_path, "wrong", status=1)
    with_fault(hloracle, tmp_path, "unsupported", status=3)
    assert (
        "is unavailable"
        in hloracle("suite", tmp_path, "--backend", "cpu", "--backend", "exec:./absent", status=3).stdout
    )
    hloracle("suite", tmp_path, "--shard", "2/2", status=3)
    assert not (tmp_path / "baselines").exists()


@pytest.mark.parametrize(
    "words",
    [
        "--filter tahn",
        "--filter tanh --filter tahn",
        "--case tanh",
        "--exclude *",
        "--shard 0/2",
        "--shard 3",
        "--precision hihg",
        "--baselines absent",
    ],
)
def test_a_mistaken_selection_is_never_a_pass(hloracle, recorded, words):
    hloracle("suite", recorded, *words.split(), status=2)


def test_a_bad_file_costs_only_its_own_result_and_is_never_recorded(hloracle, tmp_path):
    write_case(tmp_path / "good.hlo")
    write_case(tmp_path / "bad.hlo", op="tahn")
    done = hloracle("suite", tmp_path, "--update", "--json", tmp_path / "r.json", status=2)
    assert "bad.hlo:4:" in done.stdout
    assert verdicts_of(tmp_path / "r.json") == {"bad": "error", "good": "pass"}
    assert "bad" not in (tmp_path / "baselines/cpu.txt").read_text()


def test_it_finds_files_case_folders_templates_and_dumps(hloracle, tmp_path):
    cases = tmp_path / "cases"
    write_case(cases / "module_0001.jit_f.before_optimizations.txt")
    write_case(cases / "module_0001.jit_f.cpu_after_optimizations.txt")
    write_case(cases / "folder/module.hlo", op="negate")
    write_case(cases / "folder/optimized.hlo")
    np.save(cases / "folder/arg0.npy", np.arange(64, dtype="f4"))
    template = write_case(cases / "t.hlo", op="$op", head="\ufeff// cases: op=abs|sine inputs=wide\n")
    template.write_bytes(template.read_bytes().replace(b"\n", b"\r\n"))
    names = ["folder", "module_0001.jit_f", "t:op=abs:inputs=wide", "t:op=sine:inputs=wide"]
    assert hloracle("suite", cases, "--list").stdout.splitlines() == names
    hloracle("suite", cases, "--export", tmp_path / "out")
    assert np.load(tmp_path / "out/folder/arg0.npy").tolist() == list(range(64))
    for folder in ("cases", "out"):
        hloracle("suite", tmp_path / folder, "--json", tmp_path / f"{folder}.json")
    figures = [
        [(r["case"], r["max_ulp"]) for r in results_of(tmp_path / f"{name}.json")]
        for name in ("cases", "out")
    ]
    assert figures[0] == figures[1]


def test_merged_shards_equal_a_whole_run(hloracle, tmp_path):
    words = [
        "suite",
        "--filter",
        "layout/",
        "--filter",
        "dot/length:k=16",
        "--backend",
        "cpu",
        "--backend",
        "sim:h100",
    ]
    hloracle(*words, "--json", tmp_path / "whole.json", "--jobs", 1)
    shards = [tmp_path / f"{i}.json" for i in (3, 1, 2)]
    for path in shards:
        hloracle(*words, "--shard", f"{path.stem}/3", "--json", path)
    hloracle("report", *shards, "--json", tmp_path / "merged.json")
    assert len(results_of(tmp_path / "whole.json")) > 100
    assert results_of(tmp_path / "merged.json") == results_of(tmp_path / "whole.json")
    assert "only 2 of 3 shards" in hloracle("report", *shards[:2], status=3).stdout
    assert "two results" in hloracle("report", *shards, shards[0], status=2).stderr


def test_shards_can_update_at_the_same_time(hloracle, tmp_path):
    write_case(tmp_path / "t.hlo", head="// cases: seed=1|2|3|4|5|6|7|8\n")
    shards = [
        subprocess.Popen([PROGRAM, "suite", tmp_path, "--update", "--shard", f"{i}/4"]) for i in range(1, 5)
    ]
    assert [shard.wait() for shard in shards] == [0] * 4
    assert "8 results: 8 pass; 0 regressed\n" in hloracle("suite", tmp_path).stdout


def test_report_compares_two_runs(hloracle, recorded, tmp_path):
    hloracle("suite", recorded, "--backend", MOCK, "--json", tmp_path / "old.json")
    with_fault(hloracle, recorded, "blunt", "--update", "--json", tmp_path / "new.json", status=0)
    assert (
        "lost accuracy"
        in hloracle("report", tmp_path / "new.json", "--baseline", tmp_path / "old.json", status=1).stdout
    )
    assert (
        "gained accuracy"
        in hloracle("report", tmp_path / "old.json", "--baseline", tmp_path / "new.json").stdout
    )


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_update_keeps_results_and_leaves_the_baselines(recorded, tmp_path, ending):
    before = contents(recorded)
    write_case(recorded / "zzz.hlo", name="hang")
    words = [
        PROGRAM,
        "suite",
        recorded,
        "--backend",
        MOCK,
        "--update",
        "--jobs",
        "1",
        "--json",
        tmp_path / "r.json",
    ]
    with subprocess.Popen(words, env=environment(MOCK_LOG=tmp_path / "log")) as process:
        wait_until(lambda: logged(tmp_path / "log", "hanging"))
        process.send_signal(ending)
    assert contents(recorded) == before
    if ending == signal.SIGTERM:
        assert verdicts_of(tmp_path / "r.json") == {"functions/tanh": "pass", "negate": "pass"}
        assert json.loads((tmp_path / "r.json").read_text())["gaps"] == ["interrupted after 2 of 3 cases"]


def test_a_full_disk_loses_nothing(hloracle, recorded):
    def cut_files_short():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    hloracle("suite", recorded, "--update")
    before = contents(recorded)
    write_case(recorded / "added.hlo")
    hloracle("suite", recorded, "--update", status=2, preexec_fn=cut_files_short)
    assert contents(recorded) == before
    assert "1 not in the baseline" in hloracle("suite", recorded).stdout


def test_the_time_limit_stops_the_oracle_too(hloracle, tmp_path):
    write_case(tmp_path / "quick.hlo")
    (tmp_path / "endless.hlo").write_text(
        "c {\n p = s32[] parameter(0)\n ROOT t = pred[] compare(p, p), direction=EQ\n}\n"
        "b {\n p = s32[] parameter(0)\n ROOT n = s32[] negate(p)\n}\n"
        "ENTRY e {\n x = s32[] parameter(0)\n ROOT w = s32[] while(x), condition=c, body=b\n}"
    )
    hloracle(
        "suite", tmp_path, "--timeout", 1, "--max-iterations", 10**15, "--json", tmp_path / "r.json", status=1
    )
    assert verdicts_of(tmp_path / "r.json") == {"endless": "error", "quick": "pass"}


def test_new_failures_are_reduced(hloracle, recorded, tmp_path):
    done = with_fault(hloracle, recorded, "wrong", "--reduce", tmp_path / "small", status=1)
    folder = tmp_path / "small/exec-mock/functions/tanh"
    assert str(folder) in done.stdout
    assert np.load(folder / "arg0.npy").size == 1
    hloracle("check", folder, "--backend", MOCK, status=1, env=environment(MOCK_FAULT="wrong"))
