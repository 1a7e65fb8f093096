#!/usr/bin/env bash
# A tour of Kiln with no GPU, on a daemon and a cache that are thrown away afterwards.
set -euo pipefail

scratch=$(mktemp -d)
export KILN_SERVER='' KILN_RUNTIME_DIR=$scratch KILN_CACHE=$scratch/cache.db
trap 'kiln daemon stop; rm -rf "$scratch"' EXIT

show() {
  printf '\n# %s\n$ %s\n' "$1" "${*:2}"
  "${@:2}"
}

show "Start a daemon." kiln daemon start
show "Compile every example for four GPUs, and see which launches fit where." \
  kiln warm kernels/warm.toml
show "A launch that does not fit is refused with the numbers, and with what would." \
  kiln compile kernels/triangle_attention.cu --target rtx-pro-6000 -DHEAD=128 -DTILE=64 \
  --kernel backward --block 256 --smem @backward_shared_bytes || [[ $? == 1 ]]
show "Let Kiln choose the tile for each GPU." kiln select kernels/select_attention.toml
show "The second pass comes from the cache." kiln warm kernels/warm.toml 2>/dev/null | sed -n '1,3p;$p'
show "What the daemon did." kiln stats | sed '/^setting/,$d'
