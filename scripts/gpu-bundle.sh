#!/usr/bin/env bash
# Makes a folder that can be copied to a machine with a GPU, where ./gpu-check runs everything that needs one.
# usage: scripts/gpu-bundle.sh [FOLDER [BUILD]]   (by default build/gpu-bundle, from build/)
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
build=${2:-$root/build}
bundle=${1:-$build/gpu-bundle}
most_mib=40

die() {
  echo "gpu-bundle: $1" >&2
  exit 2
}

for file in hloracle libhloracle_cublas.so cublas_gpu_test python/hloracle/lib/libhloracle.so; do
  [[ -f $build/$file ]] || die "there is no $build/$file; run scripts/test.sh with the CUDA toolkit installed"
done
[[ ! -e $bundle ]] || die "$bundle exists; remove it, or name another folder"

mkdir -p "$(dirname "$bundle")"
staging=$(mktemp -d "$bundle.XXXXXX")
trap 'rm -rf "$staging"' EXIT
mkdir -p "$staging"/{bin,lib/hloracle,scripts,share/hloracle}
install -s "$build/hloracle" "$build/cublas_gpu_test" "$staging/bin"
install -s "$build/libhloracle_cublas.so" "$staging/lib/hloracle"
install "$root/scripts/gpu-check.sh" "$staging/gpu-check"
cp "$root/LICENSE" "$staging"
cp -r "$root/golden" "$staging/share/hloracle"
gzip "$staging"/share/hloracle/golden/baselines/*.txt
(cd "$root" && cp --parents backends/runners/{,*/}*.py "$staging/share/hloracle")
cp "$root"/scripts/*jax_library.py "$staging/scripts"

# Every library but CUDA's and the C library's own, which must match the machine.
ldd "$staging"/bin/* "$staging"/lib/hloracle/* |
  awk '$2 == "=>" && $1 !~ /^lib(cu|(c|m|dl|rt|pthread)\.so)/ { print $3 }' | sort -u |
  xargs -I {} cp -L {} "$staging/lib/hloracle"

# The Python package, with its tests and the pages whose examples they run. It uses the machine's C++ runtime,
# which JAX may need to be newer than the one here.
package=$staging/python/hloracle
mkdir -p "$package/lib" "$staging/docs"
(cd "$root/python/hloracle" && cp --parents {,_torch/,_torch/ops/}*.py "$package")
install -s "$build"/python/hloracle/_native*.so "$package"
install -s "$build/python/hloracle/lib/libhloracle.so" "$package/lib"
ln -sr "$staging"/{bin,share} "$package"
find "$staging/lib/hloracle" -type f ! -name 'libstdc++*' ! -name 'libgcc*' -exec ln -sr -t "$package/lib" {} +
install -D -m 644 -t "$staging/python/tests" "$root"/python/tests/*.py
ln -sr "$staging/share/hloracle/backends/runners/hloracle_runners" "$staging/python"
ln -sr "$staging/share/hloracle/golden" "$staging"
cp -r "$root"/{README.md,examples} "$staging"
cp "$root"/docs/*.md "$staging/docs"

mib=$(du -sm --apparent-size "$staging" | cut -f1)
((mib < most_mib)) || die "the bundle takes $mib MiB, and must stay under $most_mib"
chmod 755 "$staging"
mv "$staging" "$bundle"
echo "$bundle ($mib MiB): copy it to a machine with a GPU, and run ./gpu-check in it"
