# Defines the Python extension modules: _core_<level> for each instruction-set level, and _cpu and cython_special, which
# use baseline instructions only.

enable_language(C)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "/cpu\\.cpp$")
foreach(level IN LISTS longcop_levels)
  pybind11_add_module(_core_${level} NO_EXTRAS ${binding_sources})
  target_link_libraries(_core_${level} PRIVATE core_${level})
  target_compile_definitions(_core_${level} PRIVATE LONGCOP_MODULE=_core_${level})
  target_compile_options(_core_${level} PRIVATE ${longcop_options} $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
  set_target_properties(_core_${level} PROPERTIES UNITY_BUILD ${LONGCOP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  install(TARGETS _core_${level} DESTINATION longcop)
endforeach()

pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
target_include_directories(_cpu PRIVATE cpp)
target_compile_options(_cpu PRIVATE ${longcop_options})

set(cython_stem ${PROJECT_SOURCE_DIR}/src/longcop/cython_special)
add_custom_command(
  OUTPUT cython_special.c
  COMMAND Python::Interpreter -m cython ${cython_stem}.pyx -o cython_special.c
  DEPENDS ${cython_stem}.pyx ${cython_stem}.pxd
  VERBATIM)
python_add_library(cython_special MODULE WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/cython_special.c)
target_include_directories(cython_special PRIVATE cpp/bindings)

install(TARGETS _cpu cython_special DESTINATION longcop)
