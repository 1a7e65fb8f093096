# Compiler settings, and the functions that every folder declares its targets with.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# The build tree has the installed layout, so programs find their helpers the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kiln)

add_compile_options(-ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(KILN_SANITIZE)
  add_compile_options(-fsanitize=${KILN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${KILN_SANITIZE})
endif()

function(kiln_settings target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
    $<$<BOOL:${KILN_WERROR}>:-Werror>
    # GCC 12 sees overlaps in std::string's own code.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overflow>)
endfunction()

function(kiln_library target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINKS")
  add_library(${target} STATIC ${ARG_SOURCES})
  kiln_settings(${target})
  target_link_libraries(${target} PUBLIC ${ARG_LINKS})
  # Parsing protobuf's headers is most of the time that a small file takes to compile.
  if(NOT CMAKE_UNITY_BUILD)
    target_precompile_headers(${target} PRIVATE <kiln/v1/messages.pb.h> <fmt/core.h> <filesystem>
      <condition_variable> <thread>)
  endif()
endfunction()

function(kiln_program target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINKS")
  add_executable(${target} ${ARG_SOURCES})
  kiln_settings(${target})
  target_link_libraries(${target} PRIVATE ${ARG_LINKS})
endfunction()

# All generated code, which clang-tidy needs and nothing else that is built.
add_custom_target(kiln_generated)

# Generates C++ for the .proto files under `root`. With GRPC, for their services too.
function(kiln_protobuf target root)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "GRPC" "" "FILES;LINKS")
  set(folder ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${folder})
  foreach(file ${ARG_FILES})
    string(REGEX REPLACE "\\.proto$" "" stem ${folder}/${file})
    set(outputs ${stem}.pb.cc ${stem}.pb.h)
    if(ARG_GRPC)
      list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      set(plugin --grpc_out=${folder} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
    endif()
    add_custom_command(OUTPUT ${outputs} DEPENDS ${root}/${file} VERBATIM
      COMMAND ${PROTOC} -I${root} -I${PROJECT_SOURCE_DIR}/proto --cpp_out=${folder} ${plugin} ${file})
    list(APPEND generated ${outputs})
  endforeach()
  add_custom_target(${target}_sources DEPENDS ${generated})
  add_dependencies(kiln_generated ${target}_sources)
  add_library(${target} STATIC ${generated})
  add_dependencies(${target} ${target}_sources)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${folder}>)
  target_link_libraries(${target} PUBLIC ${ARG_LINKS})
endfunction()
