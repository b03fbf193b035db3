# The program with its data, the libraries with their headers, and packages of both.
include(CMakePackageConfigHelpers)

add_library(hloracle_all INTERFACE)
add_library(hloracle::hloracle ALIAS hloracle_all)
set_target_properties(hloracle_all PROPERTIES EXPORT_NAME hloracle)
target_link_libraries(hloracle_all INTERFACE hloracle_conformance)

set(data_dir ${CMAKE_INSTALL_DATADIR}/hloracle)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hloracle)

install(TARGETS hloracle)
install(DIRECTORY golden examples DESTINATION ${data_dir})
install(FILES scripts/xla_runner.py scripts/xla_repro.py DESTINATION ${data_dir}/scripts)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

install(TARGETS hloracle_all hloracle_interpreter hloracle_backends hloracle_reports hloracle_conformance
        EXPORT hloracleTargets)
install(DIRECTORY interpreter backends reports conformance DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hloracle
        FILES_MATCHING PATTERN "*.h" PATTERN "*.def"
        REGEX "/(test_[a-z_]*\\.h|cli|fuzzers|page)$" EXCLUDE)
install(EXPORT hloracleTargets NAMESPACE hloracle:: DESTINATION ${config_dir})
write_basic_package_version_file(hloracleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/hloracleConfig.cmake cmake/library_dependencies.cmake
              ${PROJECT_BINARY_DIR}/hloracleConfigVersion.cmake
        DESTINATION ${config_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  include(CPack)
endif()
