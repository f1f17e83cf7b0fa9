# Builds the C library with Cargo, and installs it with its header and its CMake package:
#   cmake -S bindings/c -B build && cmake --build build && cmake --install build --prefix DIR
cmake_minimum_required(VERSION 3.20)

get_filename_component(workspace "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)
file(STRINGS "${workspace}/Cargo.toml" version REGEX "^version = \"" LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(rjcheck VERSION ${version} LANGUAGES C)

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(RJCHECK_PREBUILT "" CACHE PATH "A folder in which Cargo has already built the libraries")
set(built "${RJCHECK_PREBUILT}")
if(NOT built)
  find_program(CARGO cargo REQUIRED)
  set(RJCHECK_TARGET_DIR "${workspace}/target" CACHE PATH "Where Cargo builds")
  set(built "${RJCHECK_TARGET_DIR}/release")
  add_custom_target(rjcheck_cargo ALL USES_TERMINAL VERBATIM
    COMMAND "${CARGO}" build --release --locked --package rjcheck-c --target-dir "${RJCHECK_TARGET_DIR}"
    WORKING_DIRECTORY "${workspace}")
endif()

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/rjcheck")
configure_package_config_file(rjcheckConfig.cmake.in rjcheckConfig.cmake
  INSTALL_DESTINATION "${package}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
# A program that was written against one release works with every later one.
write_basic_package_version_file(rjcheckConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(FILES include/rjcheck.h TYPE INCLUDE)
install(FILES "${built}/librjcheck_c.so" "${built}/librjcheck_c.a" TYPE LIB)
install(FILES "${PROJECT_BINARY_DIR}/rjcheckConfig.cmake" "${PROJECT_BINARY_DIR}/rjcheckConfigVersion.cmake"
  DESTINATION "${package}")
