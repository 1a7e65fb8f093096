# Copies NVRTC from NVIDIA's wheels into lib/kiln/nvrtc, where only Kiln looks. Depending on those
# wheels instead would change which CUDA libraries every other package in the environment loads.
#
# Only CCCL, which is open source, and files in Attachment A of NVIDIA's licence are copied. The
# other headers travel inside NVRTC, and common/nvrtc/installation.cc unpacks them at first use.

# Not cached, since pip gives each build a new environment.
find_path(nvidia_site nvidia/cu13/lib/libnvrtc.so.13 PATHS ${CMAKE_PREFIX_PATH}
  NO_DEFAULT_PATH NO_CACHE REQUIRED)
set(nvidia ${nvidia_site}/nvidia/cu13)
set(private lib/kiln/nvrtc)

file(GLOB libraries ${nvidia}/lib/libnvrtc.so.* ${nvidia}/lib/libnvrtc-builtins.so.*)
file(GLOB headers ${nvidia}/include/cuda.h ${nvidia}/include/cuda_bf16.h* ${nvidia}/include/cuda_fp*)
install(FILES ${libraries} DESTINATION ${private}/lib COMPONENT runtime)
install(FILES ${headers} DESTINATION ${private}/include COMPONENT runtime)
install(DIRECTORY ${nvidia}/include/cccl DESTINATION ${private}/include COMPONENT runtime)

set(built_in ${PROJECT_BINARY_DIR}/built-in-headers)
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/built-in-headers.txt names REGEX "^[a-z]")
foreach(name ${names})
  file(WRITE ${built_in}/${name} "// NVRTC declares all of this itself.\n")
endforeach()
install(DIRECTORY ${built_in}/ DESTINATION ${private}/include COMPONENT runtime)

set(bundled share/doc/kiln/bundled)
foreach(package nvrtc runtime cccl)
  file(GLOB licences ${nvidia_site}/nvidia_cuda_${package}-*.dist-info/licenses/*)
  if(NOT licences)
    message(FATAL_ERROR "the licence of nvidia-cuda-${package} is not in ${nvidia_site}")
  endif()
  install(FILES ${licences} DESTINATION ${bundled}/nvidia-cuda-${package} COMPONENT runtime)
endforeach()
install(FILES ${nvidia}/cccl/LICENSE DESTINATION ${bundled}/nvidia-cuda-cccl COMPONENT runtime)
