# Sourced by ./dev: installs what each of its commands lacks.
# shellcheck shell=bash

# Binaries built against this run on RHEL 8 and everything since.
readonly CONDA_PACKAGES=(
  cxx-compiler "sysroot_linux-$(uname -m | sed s/x86_64/64/)=2.28"
  ccache cli11 cmake gmock gtest libcurl libgrpc libhiredis libprotobuf libseccomp libsqlite
  libzip lz4-c mimalloc ninja openssl pkg-config patchelf prometheus-cpp pugixml 'python=3.12' redis-server spdlog
  tomlplusplus utfcpp zlib zstd
)

say() { printf '\n== %s\n' "$*" >&2; }
die() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}
have() { command -v "$1" >/dev/null; }

conda_program() {
  local program
  for program in micromamba mamba conda; do
    if have "$program"; then echo "$program" && return; fi
  done
  return 1
}

missing_packages() {
  local package
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || echo "$package"
  done
}

build_packages() { grep -v '^#' scripts/packages.txt; }

# "apt" where it can install what is missing, and else "conda". KILN_FROM overrides it.
package_source() {
  local -a packages
  mapfile -t packages < <(build_packages)
  if [[ -n ${KILN_FROM:-} ]]; then
    echo "$KILN_FROM"
  elif [[ -d build/conda ]]; then
    echo conda
  elif ! have apt-get; then
    echo conda
  elif [[ $EUID == 0 || -z $(missing_packages "${packages[@]}") ]] || sudo -n true 2>/dev/null; then
    echo apt
  elif conda_program >/dev/null; then
    echo conda
  else
    echo apt
  fi
}

apt_install() {
  local -a missing as_root=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_install FOLDER PACKAGE...
conda_install() {
  local folder=$PWD/$1 program
  shift
  [[ $(cat "$folder/.installed" 2>/dev/null) != "$*" ]] || return 0
  program=$(conda_program) || die "this needs micromamba or conda, or else apt-get with root"
  say "Installing from conda-forge into $folder"
  rm -rf "$folder"
  "$program" create -y -q -p "$folder" --override-channels -c conda-forge "$@" >&2
  echo "$*" >"$folder/.installed"
}

# use_conda FOLDER
use_conda() {
  conda_install "$1" "${CONDA_PACKAGES[@]}"
  local prefix=$PWD/$1
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  export CC=$prefix/bin/gcc CXX=$prefix/bin/g++
}

need_compiler() {
  if [[ $(package_source) == conda ]]; then
    use_conda "$BUILD/conda"
  else
    local -a packages
    mapfile -t packages < <(build_packages)
    apt_install "${packages[@]}" ccache "$@"
  fi
}

need_venv() {
  [[ -x $BUILD/venv/bin/pip ]] || python3 -m venv "$BUILD/venv"
  export PATH=$PWD/$BUILD/venv/bin:$PATH
}

# wheels FOLDER PIP_ARGUMENT...: unpacks them there, for their files.
wheels() {
  local folder=$BUILD/deps/$1
  shift
  [[ $(cat "$folder/.installed" 2>/dev/null) != "$*" ]] || return 0
  say "Fetching $*"
  need_venv
  rm -rf "$folder"
  pip install -q --disable-pip-version-check --target "$folder" "$@"
  echo "$*" >"$folder/.installed"
}

# newest_wheels FOLDER PIP_ARGUMENT...: as wheels, and looked up again each day.
newest_wheels() {
  find "$BUILD/deps/$1/.installed" -mtime +0 -delete 2>/dev/null || true
  wheels "$@"
}

# pinned_wheels NAME: as wheels, for exactly what tests/requirements/NAME.txt lists.
pinned_wheels() {
  # shellcheck disable=SC2046
  wheels "$1" --no-deps $(grep -v '^#' "tests/requirements/$1.txt")
}

# cuda_release 12.4|13.0|current|newest: the libraries and headers, into build/deps/cuda-RELEASE.
# For a release that is not pinned, NVIDIA's cuda-toolkit package says which wheels go together.
cuda_release() {
  if [[ -f tests/requirements/cuda-$1.txt ]]; then
    pinned_wheels "cuda-$1"
    return
  fi
  local version="==$1.*" crt=crt,nvcc,nvvm fatbin=,nvfatbin fetch=wheels
  [[ $1 != 12.[0-3] ]] || fatbin=''
  case $1 in
    12.*) crt=nvcc ;;
    newest) version='' fetch=newest_wheels ;;
  esac
  "$fetch" "cuda-$1" "cuda-toolkit[nvrtc,nvjitlink,cudart,cccl,$crt$fatbin]$version"
}

# Each minor release from 12.0 on that has a wheel.
all_cuda_releases() {
  need_venv
  pip index versions cuda-toolkit 2>/dev/null | sed -n 's/^Available versions: //p' | tr -d , |
    tr ' ' '\n' | cut -d. -f1,2 | sort -uV | sed -n '/^12\.0$/,$p'
}

# The programs in build/bin look for NVIDIA's wheels in build/nvidia.
need_nvrtc() {
  local root
  for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /opt/cuda; do
    if [[ -f $root/include/cuda_fp16.h ]] && compgen -G "$root/lib*/libnvrtc.so.1[3-9]" >/dev/null &&
      compgen -G "$root/lib*/libnvJitLink.so.1[3-9]" >/dev/null &&
      compgen -G "$root/lib*/libnvfatbin.so.1[3-9]" >/dev/null; then
      return
    fi
  done
  cuda_release current
  ln -sfn deps/cuda-current/nvidia "$BUILD/nvidia"
}

need_python_tools() {
  need_venv
  cmp -s tests/requirements/tools.txt "$BUILD/venv/.installed" && return
  python -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "the tests need Python 3.11 or later; put it first on PATH, and remove $BUILD/venv"
  say "Installing Python's test tools"
  pip install -q --disable-pip-version-check -r tests/requirements/tools.txt
  cp tests/requirements/tools.txt "$BUILD/venv/.installed"
}

# need_libraries NAME...: the newest releases of what tests/libraries/requirements/NAME.txt lists.
# Each list is whole, since resolving it would fetch another PyTorch.
need_libraries() {
  local name
  for name in "$@"; do
    # shellcheck disable=SC2046
    newest_wheels "$name" --no-deps $(grep -v '^#' "tests/libraries/requirements/$name.txt")
  done
}

# Everything here is pinned, so that the tests give the same result on any day, and need no network
# once it is installed.
need_test_material() {
  need_python_tools
  local name
  for name in cuda-{12.9,13.0,current} cutlass triton-{3.2,current} jax torch; do pinned_wheels "$name"; done
  # Debian has no S3 server.
  if conda_program >/dev/null; then
    conda_install "$BUILD/deps/seaweedfs" seaweedfs=4.18
    export KILN_TEST_WEED=$PWD/$BUILD/deps/seaweedfs/bin/weed
    # The manual's examples use grpcurl.
    conda_install "$BUILD/deps/grpcurl" grpcurl=1.9.3
    export PATH=$PWD/$BUILD/deps/grpcurl/bin:$PATH
    # NVIDIA's driver library, whose cuGetProcAddress needs no GPU.
    conda_install "$BUILD/deps/driver" cuda-compat-impl=595.45.04
    export KILN_TEST_DRIVER=$PWD/$BUILD/deps/driver/cuda-compat/libcuda.so.1
  fi
  export KILN_TEST_RELEASES=$PWD/$BUILD/deps
  export KILN_TEST_CUDA12=$KILN_TEST_RELEASES/cuda-12.9
  export KILN_TEST_CUTLASS=$PWD/$BUILD/deps/cutlass/cutlass_library/source/include
}
