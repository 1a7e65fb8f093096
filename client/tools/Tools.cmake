# Gathers the tools. A tool is a folder here with a tool.toml, and its other files go by their names:
#   *.py             the tool's package in the Python hook
#   replay.py        the program with which `kiln warm` compiles the tool's recipes for other GPUs
#   drop_in*.cc      its part of the preloaded library
#   tracer.cc        its part of the tracer of client/traced
#   exports.map      the versions of the library that drop_in.cc stands in for, as NAME_api
#   reference.cc     its mode of kiln-helper, as answer_as_NAME
#   interceptor.cc   its part of the relay, as make_NAME_interceptor
# Any other .cc file is also compiled into the relay.
set(tools ${CMAKE_CURRENT_LIST_DIR})
file(GLOB installed RELATIVE ${tools} CONFIGURE_DEPENDS ${tools}/*/*.py ${tools}/*/tool.toml)
foreach(file ${installed})
  configure_file(${tools}/${file} ${KILN_HOOK_FOLDER}/_kiln_hook/tools/${file} COPYONLY)
endforeach()
list(TRANSFORM installed PREPEND _kiln_hook/tools/ OUTPUT_VARIABLE KILN_TOOL_HOOK_FILES)

file(GLOB KILN_TOOL_DROP_INS CONFIGURE_DEPENDS ${tools}/*/drop_in*.cc)
file(GLOB KILN_TOOL_EXPORTS CONFIGURE_DEPENDS ${tools}/*/exports.map)
file(GLOB KILN_TOOL_REFERENCES CONFIGURE_DEPENDS ${tools}/*/reference.cc)
file(GLOB KILN_TOOL_TRACERS CONFIGURE_DEPENDS ${tools}/*/tracer.cc)
file(GLOB KILN_TOOL_SOURCES CONFIGURE_DEPENDS ${tools}/*/*.cc)
list(REMOVE_ITEM KILN_TOOL_SOURCES ${KILN_TOOL_DROP_INS} ${KILN_TOOL_REFERENCES} ${KILN_TOOL_TRACERS})

# client/tools/list.h has a macro for each part, which applies its argument to each tool's name.
set(list "#pragma once\n")
foreach(part "API;exports.map" "REFERENCE;reference.cc" "INTERCEPTOR;interceptor.cc")
  list(POP_FRONT part macro)
  file(GLOB names RELATIVE ${tools} ${tools}/*/${part})
  list(TRANSFORM names REPLACE "(.*)/.*" "X(\\1)")
  list(JOIN names " " names)
  string(APPEND list "#define KILN_TOOLS_WITH_${macro}(X) ${names}\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/client/tools/list.h CONTENT "${list}")
