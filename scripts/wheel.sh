#!/usr/bin/env bash
# wheel.sh SCRATCH: builds the released wheel into dist/. `./dev wheel` runs it with conda-forge's
# toolchain, whose programs need only glibc 2.28.
set -euo pipefail
shopt -s nullglob

scratch=$1
rm -rf "$scratch/out"
python3 -m venv "$scratch/venv"
export PATH=$PWD/$scratch/venv/bin:$PATH
pip install -q --disable-pip-version-check wheel
pip wheel -q --disable-pip-version-check --no-deps . -w "$scratch/out" -C "build-dir=$scratch/build"
wheel unpack -d "$scratch/out" "$scratch"/out/*.whl >/dev/null
tree=$(echo "$scratch"/out/*/)
native=$tree/kiln/_native

# Python loads the launcher beside other libraries. Under their usual names, the bundled ones
# would be passed over for any older copy that is loaded already.
renames=()
for library in "$native"/lib/kiln/lib*; do
  name=$(basename "$library")
  [[ -e $CMAKE_PREFIX_PATH/lib/$name ]] || continue
  strip --strip-unneeded "$library"
  mv "$library" "$native/lib/kiln/kiln-$name"
  patchelf --set-soname "kiln-$name" "$native/lib/kiln/kiln-$name"
  renames+=(--replace-needed "$name" "kiln-$name")
done
# NVRTC lies a folder deeper, and stays as NVIDIA made it.
for file in "$native"/bin/* "$native"/lib/kiln/*; do
  [[ -f $file ]] || continue
  patchelf "${renames[@]}" "$file"
  if [[ $(patchelf --print-needed "$file") == *kiln-* ]]; then
    # shellcheck disable=SC2016
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib/kiln:$ORIGIN' "$file"
  else
    patchelf --remove-rpath "$file"
  fi
done
python3 scripts/weaken_unique_symbols.py "$native"/lib/kiln/kiln-lib*
python3 scripts/bundled_licences.py "$CMAKE_PREFIX_PATH" "$native"

newest=$(find "$native"/{bin,lib} -type f -not -path '*/include/*' -not -path '*/hook/*' -exec objdump -p {} + |
  grep -o 'GLIBC_2\.[0-9]*' | sort -V | tail -n 1)
if ((${newest#GLIBC_2.} > 28)); then
  echo "the wheel would need $newest" >&2
  exit 1
fi
rm "$scratch"/out/*.whl
wheel pack -d "$scratch/out" "$tree" >/dev/null
mkdir -p dist
mv -v "$scratch/out/$(wheel tags --remove --platform-tag "manylinux_2_28_$(uname -m)" "$scratch"/out/*.whl)" dist/
