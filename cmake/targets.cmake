# The three kinds of target. In every folder, *_test.cc is a test, *_benchmark.cc a benchmark,
# and any other source belongs to the library.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT HLORACLE_OLD_X86)
  set(HLORACLE_X86_64_V3 ON)
endif()

# hloracle_compile_options(TARGET [ANY_PROCESSOR])
function(hloracle_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  # Without -ffp-contract=off the compiler could fuse a product into a sum, and change results.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                         $<$<BOOL:${HLORACLE_WERROR}>:-Werror>)
  # These let loops be vectorised, and change no value.
  target_compile_options(${target} PRIVATE -ftree-vectorize -fopenmp-simd -fno-math-errno -fno-trapping-math)
  # Position-independent code would otherwise inline no function that a header declares.
  target_compile_options(${target} PRIVATE -ffunction-sections -fno-semantic-interposition)
  target_link_options(${target} PRIVATE LINKER:--gc-sections)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 raises these inside the standard library's string and vector code.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-maybe-uninitialized)
  endif()
  if(HLORACLE_X86_64_V3 AND NOT "ANY_PROCESSOR" IN_LIST ARGN)
    target_compile_options(${target} PRIVATE -march=x86-64-v3)
  endif()
endfunction()

# hloracle_library(NAME [FOLDERS a b ...] [COLD c d ...] [PUBLIC libs] [PRIVATE libs] [TEST_LINK libs])
# Makes hloracle::NAME, NAME_test and, where there are any, NAME_benchmark. Little time is spent in the COLD folders,
# so a unity build optimises them less, which compiles a third faster.
function(hloracle_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;COLD;PUBLIC;PRIVATE;TEST_LINK" ${ARGN})
  list(APPEND ARG_FOLDERS ${ARG_COLD})
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(tests ${sources})
  set(benchmarks ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
  list(FILTER benchmarks INCLUDE REGEX "_benchmark\\.cc$")
  list(FILTER sources EXCLUDE REGEX "_(test|benchmark)\\.cc$")

  add_library(hloracle_${name} STATIC ${sources})
  add_library(hloracle::${name} ALIAS hloracle_${name})
  set_target_properties(hloracle_${name} PROPERTIES EXPORT_NAME ${name} UNITY_BUILD_MODE GROUP)
  # A unity build joins the sources of each folder, so that a new file rebuilds its own folder only.
  foreach(source IN LISTS sources)
    cmake_path(NORMAL_PATH source OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
  foreach(folder IN LISTS ARG_COLD)
    get_filename_component(folder ${folder} ABSOLUTE)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/hloracle_${name}.dir/Unity/unity_${folder}_cxx.cxx
                                PROPERTIES COMPILE_OPTIONS -O1)
  endforeach()
  hloracle_compile_options(hloracle_${name})
  target_include_directories(hloracle_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/hloracle>)
  target_link_libraries(hloracle_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})

  if(HLORACLE_TESTS AND tests)
    hloracle_test(${name}_test SOURCES ${tests} LINK hloracle_${name} ${ARG_PRIVATE} ${ARG_TEST_LINK})
  endif()
  if(HLORACLE_TESTS AND benchmarks)
    add_executable(${name}_benchmark ${benchmarks})
    hloracle_compile_options(${name}_benchmark)
    target_link_libraries(${name}_benchmark PRIVATE hloracle_${name} ${ARG_PRIVATE} benchmark::benchmark_main)
  endif()
endfunction()

function(hloracle_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  hloracle_compile_options(${name})
  # Tests spend their time in the libraries; optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARG_LINK} GTest::gmock GTest::gtest_main rapidcheck)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()
