# Tests of an installed copy, linked statically. The manual's example links the shared library.
cmake_minimum_required(VERSION 3.20)
project(rjcheck_tests C CXX)
find_package(GTest REQUIRED)
find_package(rjcheck 0.1 REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

add_executable(api_test api_test.cpp)
target_compile_definitions(api_test PRIVATE TWINS="${CMAKE_CURRENT_SOURCE_DIR}/../../../tests/objects/twins")
target_link_libraries(api_test GTest::gtest_main rjcheck::rjcheck_static)

add_executable(plain_c plain_c.c)
set_target_properties(plain_c PROPERTIES C_STANDARD 99)
target_link_libraries(plain_c rjcheck::rjcheck)
