"""Programs in XLA's other formats, written by JAX and XLA within the tests."""

import json
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jaxlib import _hlo
from reference import save_arrays

X = np.arange(6, dtype=np.float32).reshape(2, 3)
LARGE = (
    np.arange(3000, dtype=np.float32).reshape(3, 1000) % 7
)  # XLA elides such a constant unless asked not to


def product(x, unused=None):
    return x @ LARGE + 1


def run(hloracle, tmp_path, program, *arrays):
    save_arrays(tmp_path, "arg", arrays)
    given = ["--args", *sorted(tmp_path.glob("arg*.npy"))] if arrays else []
    hloracle("run", program, *given, "--out", tmp_path / "out")
    return [np.load(path) for path in sorted((tmp_path / "out").iterdir())]


def lowered():
    return jax.jit(product).lower(X)


WRITERS = {
    "text": lambda: lowered().as_text(debug_info=True).encode(),
    "text from Windows": lambda: lowered().as_text().replace("\n", "\r\n").encode("utf-16"),
    "bytecode": lambda: jax.export.export(jax.jit(product))(X).mlir_module_serialized,
    "proto": lambda: lowered().compiler_ir("hlo").as_serialized_hlo_module_proto(),
    "export": lambda: jax.export.export(jax.jit(product), platforms=("tpu", "cuda"))(X).serialize(),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_format_is_known_by_its_content(hloracle, tmp_path, kind):
    (tmp_path / "program").write_bytes(WRITERS[kind]())
    np.testing.assert_array_equal(run(hloracle, tmp_path, tmp_path / "program", X)[0], X @ LARGE + 1)


def test_symbolic_shapes_take_their_sizes_from_the_arguments(hloracle, tmp_path):
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), np.float32)
    (tmp_path / "f").write_bytes(jax.export.export(jax.jit(product))(rows, unused=np.int32(0)).serialize())
    assert "--args" in hloracle("run", tmp_path / "f", status=2).stderr
    np.testing.assert_array_equal(
        run(hloracle, tmp_path, tmp_path / "f", X, np.array(0, np.int32))[0], X @ LARGE + 1
    )


@pytest.mark.parametrize("python", ["missing-python", "bare"])
def test_without_jaxlib_the_message_says_what_to_install(hloracle, tmp_path, python):
    (tmp_path / "bare").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    (tmp_path / "bare").chmod(0o755)
    (tmp_path / "f.mlir").write_bytes(WRITERS["text"]())
    environment = os.environ | {"HLORACLE_PYTHON": str(tmp_path / python)}
    assert "pip install" in hloracle("run", tmp_path / "f.mlir", status=3, env=environment).stderr


def test_broken_stablehlo_is_named(hloracle, tmp_path):
    (tmp_path / "f.mlir").write_bytes(WRITERS["text"]().replace(b"stablehlo.add", b"stablehlo.ad"))
    message = hloracle("run", tmp_path / "f.mlir", status=2).stderr
    assert "f.mlir" in message and "stablehlo.ad" in message


ARRAYS = """
r = np.random.default_rng(0)
arrays = [r.standard_normal((3, 5)).astype("f4"), r.random(11) > 0.5, r.integers(-9, 9, 5).astype("i4")]
arrays += [arrays[0].astype(ml_dtypes.bfloat16), arrays[0] * np.complex64(1 - 2j), arrays[2].astype("i1")]
arrays += [(arrays[2] // 2).astype(ml_dtypes.int4), np.zeros((0, 2), "f4")]
"""


def dump(folder, flags, function="lambda x, *rest: (jax.numpy.tanh(x) @ x.T, *rest)"):
    script = (
        f"import jax, ml_dtypes, numpy as np\n{ARRAYS}\njax.block_until_ready(jax.jit({function})(*arrays))"
    )
    environment = os.environ | {"XLA_FLAGS": f"--xla_dump_to={folder} {flags}", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    return folder


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    folder = dump(tmp_path_factory.mktemp("dump"), "--xla_dump_hlo_snapshots --xla_dump_hlo_as_proto")
    return next(folder.glob("*.snapshot.*.pb"))


def test_a_dump_folder_is_judged_with_one_command(hloracle, tmp_path, snapshot):
    done = hloracle("check", snapshot.parent, "--json", tmp_path / "r.json")
    (result,) = json.loads((tmp_path / "r.json").read_text())["results"]
    assert (result["backend"], result["contract"], result["verdict"]) == ("snapshot", "xla-cpu", "pass")
    assert "before_optimizations" in done.stderr


def test_a_wrong_recorded_result_fails(hloracle, tmp_path, snapshot):
    x = np.random.default_rng(0).standard_normal((3, 5)).astype("f4")
    recorded = np.asarray(jax.jit(lambda x: jnp.tanh(x) @ x.T)(x))
    content = snapshot.read_bytes()
    assert content.count(recorded.tobytes()) == 1
    (tmp_path / "alone.pb").write_bytes(content.replace(recorded.tobytes(), (recorded * 1.001).tobytes()))
    assert "passes are not checked" in hloracle("check", tmp_path / "alone.pb", status=1).stderr


def test_half_a_snapshot_is_refused(hloracle, tmp_path, snapshot):
    (tmp_path / "half.pb").write_bytes(snapshot.read_bytes()[:-40])
    assert "half.pb" in hloracle("check", tmp_path / "half.pb", status=2).stderr


@pytest.mark.parametrize("flags", ["", "--xla_dump_hlo_as_proto"])
def test_an_unoptimised_snapshot_gives_its_arguments(hloracle, tmp_path, flags):
    folder = dump(tmp_path / "dump", f"--xla_dump_hlo_unoptimized_snapshots {flags}", "lambda *all: all")
    scope = {"np": np, "ml_dtypes": ml_dtypes}
    exec(ARRAYS, scope)
    for got, want in zip(run(hloracle, tmp_path, folder), scope["arrays"], strict=True):
        np.testing.assert_array_equal(got.view(want.dtype), want)


@pytest.mark.parametrize("kind", ["snapshots", "unoptimized_snapshots"])
def test_a_snapshot_may_have_a_token(hloracle, tmp_path, kind):
    function = "lambda x, *_: (jax.debug.print('{}', x[0, 0], ordered=True), -x)"
    [negated] = run(hloracle, tmp_path, dump(tmp_path / "dump", f"--xla_dump_hlo_{kind}", function))
    np.testing.assert_array_equal(negated, -np.random.default_rng(0).standard_normal((3, 5)).astype("f4"))


def test_a_dump_of_several_programs_lists_them(hloracle, tmp_path):
    for number, name in enumerate(["f", "g"]):
        text = f"HloModule {name}\nENTRY e {{ ROOT x = f32[] constant({number}) }}"
        proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
        (tmp_path / f"module_000{number}.{name}.before_optimizations.hlo.pb").write_bytes(proto)
        (tmp_path / f"module_000{number}.{name}.cpu_after_optimizations.txt").write_text(text)
    listed = hloracle("run", tmp_path, status=2).stderr.splitlines()[1:]
    assert [line.strip().split("/")[-1][:13] for line in listed] == ["module_0000.f", "module_0001.g"]
