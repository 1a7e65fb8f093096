# Needs only libc and the C++ library, for the worker and the drop-in.
add_library(kiln_wire STATIC
  ipc/wire.cc nvjitlink/call.cc nvjitlink/library.cc nvrtc/call.cc nvrtc/library.cc)
kiln_settings(kiln_wire)
target_link_libraries(kiln_wire PUBLIC ${CMAKE_DL_LIBS})

kiln_library(kiln_common
  SOURCES
    base/bounded_read.cc base/digest.cc base/errors.cc base/files.cc base/json.cc base/parallel.cc
    base/text.cc
    binary/code_traits.cc binary/containers.cc binary/cubin.cc binary/dynamic_shared.cc
    binary/elf.cc binary/kernel_strings.cc binary/kinds.cc binary/ptx.cc binary/ptx_code.cc
    binary/ptx_tokens.cc binary/sass.cc
    config/cuda_libraries.cc config/input_limits.cc config/loopback.cc config/per_user.cc
    config/per_user_settings.cc config/private_files.cc config/resources.cc config/token_file.cc
    config/version.cc
    files/digest_cache.cc files/file_status.cc files/file_systems.cc files/local_files.cc
    files/resolver.cc
    ipc/entry_stream.cc ipc/process.cc
    launch/architectures.cc launch/budget.cc launch/compatibility.cc launch/demangle.cc
    launch/devices.cc launch/dims.cc launch/kernel_errors.cc launch/launch_check.cc launch/models.cc
    launch/names.cc launch/occupancy.cc launch/parameters.cc launch/spellings.cc launch/target.cc
    launch/validate.cc launch/verdicts.cc
    nvjitlink/messages.cc
    nvrtc/installation.cc nvrtc/options.cc nvrtc/source_text.cc ${KILN_DEMANGLER}
  LINKS kiln_wire kiln_messages fmt::fmt OpenSSL::Crypto Threads::Threads)
target_link_libraries(kiln_common PRIVATE
  $<BUILD_INTERFACE:kiln_abseil_runtime> $<INSTALL_INTERFACE:absl::strings>)
target_include_directories(kiln_common PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(kiln_common PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_compile_definitions(kiln_common PRIVATE ${KILN_DEMANGLER_DEFINITIONS})
target_include_directories(kiln_common SYSTEM PRIVATE ${UTFCPP_INCLUDE})

kiln_library(kiln_unpacker SOURCES binary/unpacker.cc LINKS kiln_common PkgConfig::kiln_unpackers)

kiln_library(kiln_help SOURCES config/help.cc LINKS kiln_common CLI11::CLI11)
