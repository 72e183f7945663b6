# Installs the library for one instruction-set level as longcop::core, for find_package(longcop).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(longcop_levels MATCHES ";")
  message(FATAL_ERROR "A program can link only one level, so set LONGCOP_LEVELS to one of host, baseline, v3 and v4.")
endif()
set(core_target core_${longcop_levels})
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/longcop)
add_library(longcop::core ALIAS ${core_target})
set_target_properties(${core_target} PROPERTIES EXPORT_NAME core OUTPUT_NAME longcop)

configure_file(cpp/cmake/longcopConfig.cmake.in longcopConfig.cmake @ONLY)
write_basic_package_version_file(longcopConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS ${core_target} EXPORT longcopTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/longcop TYPE INCLUDE FILES_MATCHING PATTERN "*.hpp")
install(EXPORT longcopTargets NAMESPACE longcop:: DESTINATION ${package_directory})
install(FILES ${PROJECT_BINARY_DIR}/longcopConfig.cmake ${PROJECT_BINARY_DIR}/longcopConfigVersion.cmake
  DESTINATION ${package_directory})
