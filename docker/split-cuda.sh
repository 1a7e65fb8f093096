#!/bin/sh
# split-cuda.sh WHEELS PREFIX: gives the Kiln in PREFIX a private NVRTC and nvJitLink, from NVIDIA's
# wheels in WHEELS. Users copy PREFIX into their own images, so it gets only CCCL, which is open
# source, and files in Attachment A of NVIDIA's licence. WHEELS stays whole, by links.
#
# The layout is that of cmake/PrivateNvrtc.cmake, so an NVRTC that has the other headers inside it
# unpacks them at first use.
set -eu
wheels=$1
private=$2/lib/kiln/nvrtc
licences=$2/share/doc/kiln/bundled
mkdir -p "$private/lib" "$private/include/crt" "$licences"
# Kiln prefers this place to a toolkit, so an application's image keeps to the NVRTC that warmed it.
ln -s lib/kiln/nvrtc "$2/nvidia"

# CUDA 13's wheels share the folder nvidia/cu13, and CUDA 12's have one each.
for library in "$wheels"/nvidia/*/lib/libnvrtc.so.* "$wheels"/nvidia/*/lib/libnvrtc-builtins.so.* \
  "$wheels"/nvidia/*/lib/libnvJitLink.so.* "$wheels"/nvidia/*/lib/libcudadevrt.a; do
  # The runtime's wheel has libcudadevrt.a only in some releases.
  [ -e "$library" ] || continue
  mv "$library" "$private/lib/"
  ln -sr "$private/lib/${library##*/}" "$library"
done

find "$wheels"/nvidia/*/include -maxdepth 1 \( -name cuda.h -o -name cuComplex.h \
  -o -name 'cuda_bf16.h*' -o -name 'cuda_fp[1468]*.h*' \
  -o -name 'cuda_awbarrier*.h' -o -name 'cuda_pipeline*.h' \) -exec cp -p -t "$private/include" {} +
if [ -d "$wheels/nvidia/cuda_cccl" ]; then
  cp -pR "$wheels/nvidia/cuda_cccl/include" "$private/include/cccl"
else
  cp -pR "$wheels"/nvidia/cu*/include/cccl "$private/include/"
fi
grep -v '^#' "$(dirname "$0")/../cmake/built-in-headers.txt" | while read -r header; do
  echo '// NVRTC declares all of this itself.' > "$private/include/$header"
done

for package in cuda_nvrtc cuda_runtime cuda_cccl nvjitlink; do
  mkdir "$licences/nvidia_$package"
  find "$wheels/nvidia_$package"*.dist-info -type f -iname 'license*' \
    -exec cp -t "$licences/nvidia_$package" {} +
done
find "$wheels/nvidia" -path '*cccl/LICENSE' -exec cp -t "$licences/nvidia_cuda_cccl" {} +
