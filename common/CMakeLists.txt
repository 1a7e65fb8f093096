# Needs only libc and the C++ library, for the worker and the drop-in.
add_library(kiln_wire STATIC ipc/wire.cc nvrtc/call.cc nvrtc/library.cc)
kiln_settings(kiln_wire)
target_link_libraries(kiln_wire PUBLIC ${CMAKE_DL_LIBS})

kiln_library(kiln_common
  SOURCES
    base/digest.cc binary/elf.cc base/errors.cc base/files.cc base/json.cc base/parallel.cc
    config/per_user.cc ipc/process.cc nvrtc/source_text.cc base/text.cc config/token_file.cc
    files/digest_cache.cc files/file_systems.cc files/local_files.cc
    launch/architectures.cc launch/compatibility.cc binary/cubin.cc launch/demangle.cc launch/devices.cc
    launch/dims.cc binary/guard_stubs.cc launch/names.cc launch/occupancy.cc launch/target.cc
    launch/validate.cc launch/verdicts.cc
    nvrtc/installation.cc nvrtc/options.cc ${KILN_DEMANGLER}
  LINKS kiln_wire kiln_messages fmt::fmt OpenSSL::Crypto Threads::Threads)
target_include_directories(kiln_common PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(kiln_common PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_compile_definitions(kiln_common PRIVATE ${KILN_DEMANGLER_DEFINITIONS})
