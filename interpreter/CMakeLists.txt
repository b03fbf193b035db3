hloracle_library(interpreter
  FOLDERS support numerics hlo walk walk/open oracle
  COLD hlo/shape_rules builder lowering devices
  PUBLIC fmt::fmt PkgConfig::HLORACLE_MPFR
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json TBB::tbb PkgConfig::HLORACLE_ZIP mpc ${CMAKE_DL_LIBS})
target_include_directories(hloracle_interpreter SYSTEM PRIVATE ${HLORACLE_PROTOZERO_DIR} ${HLORACLE_UTF8_DIR})

set_source_files_properties(support/data_folder.cc PROPERTIES COMPILE_DEFINITIONS
  "HLORACLE_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";HLORACLE_INSTALLED_DATA_DIR=\"${CMAKE_INSTALL_FULL_DATADIR}/hloracle\"")

# Only the product may fuse.
set_source_files_properties(oracle/native_product.cc PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
set_source_files_properties(oracle/library_spectra.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(fuzzers)
