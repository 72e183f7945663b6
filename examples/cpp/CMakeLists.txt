cmake_minimum_required(VERSION 3.26)
project(joint LANGUAGES CXX)

find_package(longcop 0.1 REQUIRED)
add_executable(joint joint.cpp)
target_link_libraries(joint PRIVATE longcop::core)
