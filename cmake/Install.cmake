# The "runtime" component is the programs, and is all that the wheel and the image hold.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS kiln kilnd RUNTIME_DEPENDENCY_SET needed DESTINATION bin COMPONENT runtime)
install(TARGETS ${KILN_HELPERS} RUNTIME_DEPENDENCY_SET needed DESTINATION lib/kiln COMPONENT runtime)
install(DIRECTORY client/guest/hook DESTINATION lib/kiln COMPONENT runtime PATTERN __pycache__ EXCLUDE)
install(DIRECTORY client/tools DESTINATION lib/kiln/hook/_kiln_hook COMPONENT runtime
  FILES_MATCHING PATTERN *.py PATTERN tool.toml PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/kiln COMPONENT runtime)

option(KILN_PRIVATE_NVRTC "Install a private NVRTC, from NVIDIA's wheels on CMAKE_PREFIX_PATH" OFF)
if(KILN_PRIVATE_NVRTC)
  include(${CMAKE_CURRENT_LIST_DIR}/PrivateNvrtc.cmake)
endif()

# A library that is preloaded into other programs must bring no search path with it.
set(linked_helpers kiln_launcher)
foreach(target ${KILN_HELPERS})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    list(APPEND linked_helpers ${target})
  endif()
endforeach()

if(KILN_BUNDLE)
  # The old kind of search path also serves the libraries' own needs, and LD_LIBRARY_PATH cannot
  # put a framework's copies ahead of it.
  foreach(target kiln kilnd ${KILN_HELPERS})
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  endforeach()
  # The padding that CMake would leave for a later rewrite hides the libraries from its own search.
  set_target_properties(kiln kilnd ${KILN_HELPERS} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  set_target_properties(kiln kilnd PROPERTIES INSTALL_RPATH $ORIGIN/../lib/kiln)
  set_target_properties(${linked_helpers} PROPERTIES INSTALL_RPATH $ORIGIN)
  install(RUNTIME_DEPENDENCY_SET needed DESTINATION lib/kiln COMPONENT runtime
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so")
  # A wheel would hold a second copy of a library in place of each link to it.
  install(CODE [[
    file(GLOB libraries "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/kiln/*")
    foreach(library ${libraries})
      if(IS_SYMLINK "${library}")
        file(REAL_PATH "${library}" real)
        file(RENAME "${real}" "${library}")
      endif()
    endforeach()]] COMPONENT runtime)
else()
  set_target_properties(kiln kilnd ${linked_helpers} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Kiln)
install(TARGETS kiln_client kiln_loader kiln_common kiln_wire kiln_service kiln_messages
  EXPORT KilnTargets COMPONENT development INCLUDES DESTINATION include)
install(EXPORT KilnTargets NAMESPACE Kiln:: DESTINATION ${package_folder} COMPONENT development)
# Apart, so that a program which does not check needs no libzip to build.
install(TARGETS kiln_check kiln_unpacker
  EXPORT KilnCheckTargets COMPONENT development INCLUDES DESTINATION include)
install(EXPORT KilnCheckTargets NAMESPACE Kiln:: DESTINATION ${package_folder} COMPONENT development)
install(DIRECTORY client/check/include/ client/sdk/cpp/include/ common/include/ DESTINATION include
  COMPONENT development)
install(DIRECTORY proto/kiln ${PROJECT_BINARY_DIR}/generated/kiln DESTINATION include
  COMPONENT development FILES_MATCHING PATTERN *.proto PATTERN *.h)
configure_package_config_file(cmake/KilnConfig.cmake.in KilnConfig.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(KilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/KilnConfig.cmake ${PROJECT_BINARY_DIR}/KilnConfigVersion.cmake
  cmake/FindGrpcAndProtobuf.cmake DESTINATION ${package_folder} COMPONENT development)

install(FILES deploy/kilnd.service DESTINATION lib/systemd/system COMPONENT service)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME kiln)
set(CPACK_PACKAGE_CONTACT "The Kiln maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libgrpc++-dev, protobuf-compiler-grpc, libprotobuf-dev, libfmt-dev, libssl-dev, liblz4-dev, libzip-dev, libzstd-dev")
include(CPack)
