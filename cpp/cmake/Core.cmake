# Defines the static library core_<level> for each instruction-set level. The layout of Eigen's objects depends on the
# level, so one binary must not link two of these libraries.

if(MSVC)
  set(longcop_options /W3 /bigobj /utf-8 $<$<BOOL:${LONGCOP_WERROR}>:/WX>)
else()
  # The floating-point flags allow vectorised selects and fused multiply-adds. None of them reassociates arithmetic.
  set(longcop_options
    -fno-math-errno -fno-trapping-math -ffp-contract=fast
    -Wall -Wextra -Wshadow $<$<BOOL:${LONGCOP_WERROR}>:-Werror>
    # GCC reports the deliberately undefined registers in its AVX-512 headers.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)
endif()

# Generates longcop/<directory>.inc, whose entries() returns the <type> that each source file in <directory> defines.
function(longcop_generate_registry directory type)
  file(GLOB files CONFIGURE_DEPENDS cpp/longcop/${directory}/*.cpp)
  list(TRANSFORM files REPLACE ".*/(.*)\\.cpp$" "\\1()")
  list(JOIN files ", " calls)
  file(CONFIGURE OUTPUT longcop/${directory}.inc CONTENT "${type} ${calls};
static const std::vector<${type}>& entries() {
  static const std::vector<${type}> registry{${calls}};
  return registry;
}
")
endfunction()
longcop_generate_registry(copula/families FamilyEntry)
longcop_generate_registry(covariance/structures StructureEntry)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/longcop/*.cpp)
# Most of the build time is spent instantiating Eigen's templates, which the files of a unity group share. Each directory
# is a group, except that a small one is merged into another. Families and structures are compiled separately, so that
# the private names of a new one cannot collide.
set(unity_group_optimize math)
set(unity_group_prior math)
set(unity_group_resample runtime)
set(unity_group_panel runtime)
set(unity_group_margin joint)
foreach(source IN LISTS core_sources)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/cpp/longcop ${source})
  string(REGEX MATCH "^[a-z]+" group ${path})
  if(DEFINED unity_group_${group})
    set(group ${unity_group_${group}})
  endif()
  if(NOT path MATCHES "/(families|structures)/")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endif()
endforeach()
foreach(level IN LISTS longcop_levels)
  add_library(core_${level} STATIC ${core_sources})
  set_target_properties(core_${level} PROPERTIES UNITY_BUILD ${LONGCOP_UNITY} UNITY_BUILD_MODE GROUP)
  target_compile_features(core_${level} PUBLIC cxx_std_20)
  target_include_directories(core_${level} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp> PRIVATE ${PROJECT_BINARY_DIR})
  target_include_directories(core_${level} SYSTEM PUBLIC "$<BUILD_INTERFACE:${longcop_header_dirs}>")
  target_link_libraries(core_${level} PUBLIC Threads::Threads)
  # By default Eigen puts several buffers of 128 KB on the stack, which is a whole thread's stack under musl.
  # Its largest fixed buffer takes 18 KB with AVX-512, so the limit cannot be lower.
  target_compile_definitions(core_${level} PUBLIC BOOST_MATH_PROMOTE_DOUBLE_POLICY=false EIGEN_STACK_ALLOCATION_LIMIT=20480)
  target_compile_options(core_${level} PUBLIC ${longcop_flags_${level}} PRIVATE ${longcop_options})
  target_precompile_headers(core_${level} PRIVATE <Eigen/Core> <algorithm> <functional> <memory> <vector>)
endforeach()
