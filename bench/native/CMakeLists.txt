cmake_minimum_required(VERSION 3.26)
project(timing LANGUAGES CXX)

add_subdirectory(../.. longcop)
add_executable(timing timing.cpp)
target_link_libraries(timing PRIVATE longcop::core)
