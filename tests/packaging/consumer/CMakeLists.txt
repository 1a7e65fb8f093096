cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)

find_package(Kiln 1.0 REQUIRED)
add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE Kiln::client)
