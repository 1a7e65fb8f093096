# GCC's demangler is one object file, which goes into Kiln's own library so that its users link
# nothing more. libiberty's copy reads symbols of any length. conda-forge has no libiberty, and the
# C++ runtime's copy stops at 1,024 bytes; a longer name is then shown without its arguments.
find_library(LIBIBERTY NAMES libiberty.a)
if(LIBIBERTY)
  set(archive ${LIBIBERTY})
  set(KILN_DEMANGLER_DEFINITIONS KILN_LIBIBERTY)
else()
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libsupc++.a
    OUTPUT_VARIABLE archive OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
execute_process(COMMAND ${CMAKE_AR} xo ${archive} cp-demangle.o
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
set(KILN_DEMANGLER ${PROJECT_BINARY_DIR}/cp-demangle.o)
