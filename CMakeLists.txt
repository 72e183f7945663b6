cmake_minimum_required(VERSION 3.26)
project(longcop LANGUAGES CXX)

set(LONGCOP_LEVELS host CACHE STRING "Instruction-set levels to build: all, or a list of host, baseline, v3, v4")
option(LONGCOP_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
include(cpp/cmake/Headers.cmake)
include(cpp/cmake/Levels.cmake)

add_library(longcop_settings INTERFACE)
target_include_directories(longcop_settings INTERFACE cpp)
target_link_libraries(longcop_settings INTERFACE longcop_headers Threads::Threads)
target_compile_definitions(longcop_settings INTERFACE BOOST_MATH_PROMOTE_DOUBLE_POLICY=false)
if(MSVC)
  target_compile_options(longcop_settings INTERFACE /W3 /bigobj $<$<BOOL:${LONGCOP_WERROR}>:/WX>)
else()
  # The floating-point flags let lane-wise choices vectorise and fuse. None of them reorders arithmetic.
  target_compile_options(longcop_settings INTERFACE
    -fno-math-errno -fno-trapping-math -ffp-contract=fast
    -Wall -Wextra -Wshadow $<$<BOOL:${LONGCOP_WERROR}>:-Werror>
    # GCC reports the deliberately undefined registers in its own AVX-512 headers.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/longcop/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "/cpu\\.cpp$")

# Each level is a module of its own. Eigen objects of two levels must never meet in one binary.
foreach(level IN LISTS longcop_levels)
  add_library(core_${level} STATIC ${core_sources})
  target_link_libraries(core_${level} PUBLIC longcop_settings)
  target_compile_options(core_${level} PUBLIC ${longcop_flags_${level}})
  target_precompile_headers(core_${level} PRIVATE <Eigen/Core> <algorithm> <functional> <memory> <vector>)

  pybind11_add_module(_core_${level} NO_EXTRAS ${binding_sources})
  target_link_libraries(_core_${level} PRIVATE core_${level})
  target_compile_definitions(_core_${level} PRIVATE LONGCOP_MODULE=_core_${level})
  target_compile_options(_core_${level} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
  target_precompile_headers(_core_${level} PRIVATE <pybind11/eigen.h> <pybind11/stl.h>)
  install(TARGETS _core_${level} DESTINATION longcop)
endforeach()

pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
target_link_libraries(_cpu PRIVATE longcop_settings)
install(TARGETS _cpu DESTINATION longcop)
