# Expands LONGCOP_LEVELS to the list longcop_levels of instruction-set levels, and sets longcop_flags_<level> for each.
if(MSVC)
  set(longcop_flags_v3 /arch:AVX2)
  set(longcop_flags_v4 /arch:AVX512)
else()
  set(longcop_flags_v3 -march=x86-64-v3)
  set(longcop_flags_v4 -march=x86-64-v4 -mprefer-vector-width=512)
endif()

set(longcop_levels ${LONGCOP_LEVELS})

if(longcop_levels STREQUAL "all")
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("
    #if !defined(__x86_64__) && !defined(_M_X64)
    #error
    #endif
    int main() {}" LONGCOP_TARGET_IS_X86_64)
  set(longcop_levels baseline)
  if(LONGCOP_TARGET_IS_X86_64)
    list(APPEND longcop_levels v3 v4)
  endif()
endif()

if("host" IN_LIST longcop_levels)
  set(host_level baseline)
  if(NOT CMAKE_CROSSCOMPILING)
    try_run(LONGCOP_HOST_LEVEL LONGCOP_PROBE_COMPILED SOURCE_FROM_CONTENT probe.cpp "
      #include \"${PROJECT_SOURCE_DIR}/cpp/longcop/runtime/cpu.hpp\"
      int main() { return longcop::detect_instruction_set(); }" CXX_STANDARD 20)
    if(NOT LONGCOP_PROBE_COMPILED)
      message(FATAL_ERROR "The instruction-set probe did not compile. Set LONGCOP_LEVELS to baseline, v3 or v4.")
    endif()
    if(LONGCOP_HOST_LEVEL MATCHES "^[34]$")
      set(host_level v${LONGCOP_HOST_LEVEL})
    endif()
  endif()
  list(TRANSFORM longcop_levels REPLACE "^host$" ${host_level})
  list(REMOVE_DUPLICATES longcop_levels)
endif()

foreach(level IN LISTS longcop_levels)
  if(NOT level MATCHES "^(baseline|v3|v4)$")
    message(FATAL_ERROR "LONGCOP_LEVELS takes all, or a list of host, baseline, v3 and v4, not ${level}")
  endif()
endforeach()
message(STATUS "longcop: building for ${longcop_levels}")
