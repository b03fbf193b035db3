"""An output so large that the judge sums the errors of each sample as it comes."""

import json

import numpy as np
import pytest
from reference import save_arrays

ROWS, COLUMNS = 8192, 4100
WAVES = f"""
x = f32[{ROWS},{COLUMNS}] broadcast(f32[{COLUMNS}] parameter(0)), dimensions={{1}}
rates = f32[{ROWS},{COLUMNS}] broadcast(f32[{ROWS}] parameter(1)), dimensions={{0}}
mask = f32[{ROWS},{COLUMNS}] broadcast(f32[{ROWS}] parameter(2)), dimensions={{0}}
waves = add(f32[{ROWS},{COLUMNS}] sine(f32[{ROWS},{COLUMNS}] multiply(x, rates)), mask)
"""


@pytest.mark.parametrize("masked_rows", [ROWS // 128, ROWS // 8])
def test_the_errors_of_masked_rows_loosen_no_limit(hloracle, tmp_path, masked_rows):
    random = np.random.default_rng(0)
    x, rates = (random.uniform(0.5, 1, size).astype("f4") for size in (COLUMNS, ROWS))
    mask = np.where(np.arange(ROWS) < masked_rows, -1e5, 0).astype("f4")
    waves = np.sin(np.outer(rates, x)) + mask[:, None]
    waves[-1] *= 1 + 2.0**-18
    (tmp_path / "module.hlo").write_text(WAVES)
    save_arrays(tmp_path, "arg", [x, rates, mask])
    save_arrays(tmp_path, "actual", [waves])
    words = ["--actual", tmp_path, "--contract", "xla-cpu", "--json", tmp_path / "results.json"]
    hloracle("check", tmp_path, *words, status=1)
    result = json.loads((tmp_path / "results.json").read_text())["results"][0]
    assert f"the RMS error of [{ROWS - 1},:]" in result["message"]
    assert result["checked_bits"] > 19
