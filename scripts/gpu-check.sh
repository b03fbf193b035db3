#!/usr/bin/env bash
# The GPU bundle's one command: runs all that needs a GPU within eight minutes, and writes one archive.
# usage: gpu-check [ARCHIVE]   (by default gpu-results.tar.gz)
# Exit status: 0 all is well; 1 a step failed; 3 there is no GPU, or a step was unavailable or unfinished.
#
# A step that fails stops no other. The archive has their output, report.html, and cuBLASLt's log in cublas-log/.
#   gpu        checks one dot, and records the device; if cublas is unavailable, its steps are left out
#   gpu-tests  every type, transposition, layout, batch, level, algorithm and TRSM option, against the oracle
#   model-*    counts the elements in which sim:h100 has the device's bits
#   tune-*     tunes the split-K cases and an f32 dot
#   suite-*    the suite on cublas and on xla:cuda; a case that fails in a kindred baseline is a known failure
#   sweep-*    every function on xla:cuda, in four types
#   python-*   the package's tests and JAX's library; it needs pytest, and the build's Python or 3.12 and later
#
#   HLORACLE_PYTHON     the interpreter that has JAX with CUDA
#   GPU_CHECK_SECONDS   for all steps, 450 by default; those that do not finish are not checked
#   GPU_CHECK_XLA       the second backend; none on a machine without JAX, and compiled:h100 needs no GPU
#   GPU_CHECK_SWEEP     the function to sweep, all by default, or none
#   GPU_CHECK_PYTHON    none leaves out the python-* steps
#   GPU_CHECK_SHARDS    the shards of each suite
#   GPU_CHECK_UPDATE    if set, the suites are compared with cublas.txt and xla-gpu.txt, and the archive has both renewed
#   CUBLASLT_LOG_LEVEL  how much cuBLASLt logs, 1 by default
set -uo pipefail

bundle=$(dirname "$(readlink -f "$0")")
archive=${1:-gpu-results.tar.gz}
hloracle=$bundle/bin/hloracle
golden=$bundle/share/hloracle/golden
deadline=${GPU_CHECK_SECONDS:-450}
shards=${GPU_CHECK_SHARDS:-1}
xla=${GPU_CHECK_XLA:-xla:cuda}
python=${HLORACLE_PYTHON:-python3}
# Another GPU, or another JAX, may refuse or leave open more than the baselines know of.
unchecked_percent=10

[[ ! -d $archive && -w $(dirname "$archive") ]] || {
  echo "gpu-check: cannot write $archive" >&2
  exit 2
}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
results=$work/gpu-results
mkdir -p "$results"/{logs,model,cublas-log,baselines}
export XLA_PYTHON_CLIENT_PREALLOCATE=false # JAX would take most of the GPU's memory
# cuBLASLt says why it refuses a call only in its log. %i is the process, and level 1 is errors.
export CUBLASLT_LOG_LEVEL=${CUBLASLT_LOG_LEVEL:-1} CUBLASLT_LOG_FILE=$results/cublas-log/%i.txt

say() { printf '%-32s %s\n' "$1" "$2" | tee -a "$results/summary.txt"; }

# step NAME MOST_SECONDS COMMAND...: runs it unless time is up, keeps its output, and returns its status.
step() {
  local name=$1 seconds=$(($2 < deadline - SECONDS ? $2 : deadline - SECONDS)) status=124 tally
  shift 2
  if ((seconds > 0)); then
    timeout --signal=INT --kill-after=10 "$seconds" "$@" >"$results/logs/$name.txt" 2>&1
    status=$?
  fi
  case $status in
    0)
      tally=$(sed -n 's/^[^ ]*: \([0-9]* results: \)/\1/p' "$results/logs/$name.txt")
      say "$name" "ok${tally:+: $tally}"
      ;;
    3) say "$name" "NOT CHECKED: $(tail -n 1 "$results/logs/$name.txt")" ;;
    124 | 137) say "$name" "NOT CHECKED: out of time" ;;
    *) say "$name" "FAILED with status $status; see logs/$name.txt" ;;
  esac
  return "$status"
}

# write_dot TYPE K [ATTRIBUTES]: prints a module with a 128×K×128 product into f32.
write_dot() {
  echo "ENTRY main {
  a = $1[128,$2] parameter(0)
  b = $1[$2,128] parameter(1)
  ROOT d = f32[128,128] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}${3:-}
}"
}

# cuBLAS may sum in another order than the model does, so a difference is a finding and not a failure.
compare_with_model() {
  local folder=$results/model/$1-k$2 backend different
  mkdir "$folder"
  write_dot "$@" >"$folder/module.hlo"
  for backend in cublas sim:h100; do
    step "model-$1-k$2-${backend#sim:}" 15 \
      "$hloracle" run "$folder/module.hlo" --backend $backend --out "$folder/${backend#sim:}" >/dev/null || {
      tail -n 1 "$results/summary.txt"
      return
    }
  done
  if grep -q 'ran in bf16' "$results/logs/model-$1-k$2-cublas.txt"; then
    say "model-$1-k$2" "not compared: cuBLASLt refused f8, and it ran in bf16; see cublas-log/"
    return
  fi
  different=$(cmp -l "$folder"/{cublas,h100}/out0.npy | awk '{ print int(($1 - 1) / 4) }' | uniq | wc -l)
  say "model-$1-k$2" "sim:h100 has the device's bits in $((128 * 128 - different)) of $((128 * 128)) elements"
}

# run_suite BACKEND BASELINE...: a verdict that one of those baselines has is not news. Their figures are not
# compared, since they hold for one device and one version. A suite that runs out of time keeps its results.
run_suite() {
  local name=suite-${1/:/-} shard file known=()
  for file in "${@:2}"; do known+=(--known-from "$file"); done
  step "$name-start" 60 "$hloracle" run "$work/probe.hlo" --backend "$1" --out "$work/$name" || return
  for ((shard = 1; shard <= shards; ++shard)); do
    step "$name-$shard-of-$shards" "$deadline" \
      "$hloracle" suite "$golden" --backend "$1" --shard "$shard/$shards" --json "$results/$name-$shard.json" \
      --baselines "$results/baselines" "${known[@]}" --allow-unchecked $unchecked_percent ${GPU_CHECK_UPDATE:+--update}
  done
}

check_cublas() {
  local file k
  # For this step alone: on JAX's path, these folders would displace its own CUDA libraries.
  local libraries=$bundle/lib/hloracle${HLORACLE_CUDA_LIBS:+:$HLORACLE_CUDA_LIBS}
  step gpu-tests 120 env LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
    "$bundle/bin/cublas_gpu_test" --gtest_output="xml:$results/gpu-tests.xml"
  for k in 32 1024; do
    compare_with_model bf16 $k
    compare_with_model f16 $k
    compare_with_model f32 $k
    compare_with_model f8e4m3fn $k ", algorithm=dot_any_f8_any_f8_f32"
  done
  for file in "$golden"/split-k/*.hlo "$work/probe.hlo"; do
    step "tune-$(basename "$file" .hlo)" 25 "$hloracle" tune "$file" --backend cublas --tuning-cache "$results/tuning.json"
  done
}

sweep_functions() {
  local type
  for type in f64 f32 bf16 f16; do
    step "sweep-$type" 60 "$hloracle" sweep "${GPU_CHECK_SWEEP:-all}" --type $type --samples 65536 --backend "$xla" \
      --json "$results/sweep-$type.json"
  done
}

# The package's own tests keep to the CPU, but for test_device.py.
check_python() {
  local pytest=("$python" -B -m pytest --quiet -p no:cacheprovider --rootdir "$bundle/python")
  export PYTHONPATH=$bundle/python
  step python-start 60 "$python" -B -c '
import sys
try:
    import jax, pytest, hloracle.checks
    jax.devices(sys.argv[1])
except (ImportError, RuntimeError) as error:
    print(error)
    sys.exit(3)' "${xla#xla:}" || return
  step python-tests "$deadline" "${pytest[@]}" "$bundle/python/tests" &
  HLORACLE_TEST_DEVICE=1 step python-device "$deadline" "${pytest[@]}" "$bundle/python/tests/test_device.py" &
  for shard in 1/2 2/2; do
    step "python-library-${shard/\//-of-}" "$deadline" "$python" -B "$bundle/scripts/check_jax_library.py" --shard $shard &
  done
  wait
}

{
  "$hloracle" --version
  uname -srm
  echo "LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-} HLORACLE_CUDA_LIBS=${HLORACLE_CUDA_LIBS:-}"
  timeout 10 nvidia-smi
} >"$results/machine.txt" 2>&1
write_dot f32 256 >"$work/probe.hlo"
step gpu 60 "$hloracle" check "$work/probe.hlo" --backend cublas --json "$results/gpu.json"
has_cublas=$(($? != 3))
cp -r "$golden/baselines" "$work" && gunzip "$work"/baselines/*.gz
cp "$work/baselines/oracle.digest" "$results/baselines"
[[ -z ${GPU_CHECK_UPDATE:-} ]] || cp "$work"/baselines/{cublas,xla-gpu}.txt "$results/baselines"
# Timing comes before the rest, which shares the GPU.
((!has_cublas)) || check_cublas
((!has_cublas)) || run_suite cublas "$work"/baselines/{cublas,cpu,sim-h100}.txt &
if [[ $xla == none ]]; then
  say suite-xla "left out with the Python package, as GPU_CHECK_XLA asks"
else
  run_suite "$xla" "$work"/baselines/{xla,compiled-h100,sim-h100}*.txt &
  [[ $xla != xla:* || ${GPU_CHECK_SWEEP:-} == none ]] || sweep_functions &
  [[ $xla != xla:* || ${GPU_CHECK_PYTHON:-} == none ]] || check_python &
fi
wait
if compgen -G "$results/suite-*.json" >/dev/null; then
  timeout 15 "$hloracle" report "$results"/s*.json --html "$results/report.html" --markdown "$results/report.md" \
    >"$results/logs/report.txt" 2>&1
fi
find "$results/cublas-log" -type f -empty -delete

tar -czf "$archive" -C "$work" gpu-results || exit 2
echo "The results are in $archive, after $SECONDS seconds."
if grep -q ' FAILED ' "$results/summary.txt"; then exit 1; fi
if grep -q ' NOT CHECKED: ' "$results/summary.txt"; then exit 3; fi
