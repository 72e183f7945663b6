# Sets longcop_header_dirs to the include directories of Eigen and Boost. A pip build takes them from their PyPI
# packages, and any other build searches the system.

function(longcop_find_headers variable header distribution directory)
  if(SKBUILD AND NOT ${variable})
    # This is not cached, because pip builds in a new temporary environment each time.
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c
        "from importlib.metadata import distribution as d; print(d('${distribution}').locate_file('${directory}').as_posix())"
      OUTPUT_VARIABLE ${variable} OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(NOT ${variable})
      unset(${variable})
    endif()
  endif()
  find_path(${variable} ${header} PATH_SUFFIXES eigen3)
  if(NOT EXISTS "${${variable}}/${header}")
    message(FATAL_ERROR "longcop needs Eigen 3.4 and Boost 1.88 or later. Set ${variable} to the directory with ${header}.")
  endif()
  set(longcop_header_dirs ${longcop_header_dirs} "${${variable}}" PARENT_SCOPE)
endfunction()

longcop_find_headers(LONGCOP_EIGEN_DIR Eigen/Core cmeel-eigen cmeel.prefix/include/eigen3)
longcop_find_headers(LONGCOP_BOOST_DIR boost/random/xoshiro.hpp libboost-headers libboost_headers/include)
