"""`pytest --hloracle-report`."""

import json

import pytest
from conftest import python

TESTS = """
import numpy as np, pytest, hloracle
SINE = "ENTRY e { x = f32[9] parameter(0) ROOT y = f32[9] sine(x) }"
X = np.arange(9, dtype=np.float32)

@pytest.mark.parametrize("scale", [1, 2, 3])
def test_twice(scale):
    hloracle.assert_conforms(SINE, X * scale)
    hloracle.assert_conforms(SINE, X / scale)

def test_wrong():
    hloracle.assert_conforms(SINE, X, actual=X)
"""


def run(folder, *words, status):
    (folder / "test_user.py").write_text(TESTS)
    return python("-m", "pytest", "-p", "hloracle.pytest_plugin", *words, cwd=folder, status=status)


@pytest.mark.parametrize("workers", [0, 2])
def test_every_check_is_in_the_report(tmp_path, workers):
    shown = run(tmp_path, "-n", workers, "--hloracle-report", "out/run.json", status=1)
    results = json.loads((tmp_path / "out/run.json").read_text())["results"]
    passes = {f"test_user.py::test_twice[{n}]{again}": "pass" for n in (1, 2, 3) for again in ("", " #2")}
    assert {r["case"]: r["verdict"] for r in results} == passes | {"test_user.py::test_wrong": "fail"}
    assert "worst element: out0[" in shown and "replay: hloracle check" in shown
    assert "checks.py" not in shown  # the traceback ends at the user's line


def test_a_check_of_copies_is_in_the_report(tmp_path):
    (tmp_path / "test_copies.py").write_text("""
import hloracle, numpy as np, pytest
@pytest.mark.parametrize("most", [0, 1])
def test_it(most):
    hloracle.assert_copies(lambda x: x.T, np.ones((3, 4), "f4"), baseline=most)""")
    run(tmp_path, "test_copies.py", "--hloracle-report", "run.json", status=1)
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    assert [(r["verdict"], r["message"]) for r in results] == [
        ("fail", "copies: 1, where the baseline allows 0"),
        ("pass", ""),
    ]


def test_the_page_and_a_place_that_cannot_take_it(tmp_path):
    run(tmp_path, "-k", "twice", "--hloracle-report", "run.html", status=0)
    assert "test_user.py::test_twice[3] #2" in (tmp_path / "run.html").read_text()
    assert "run.html/x" in run(tmp_path, "-k", "twice", "--hloracle-report", "run.html/x", status=4)
