# The test libraries are in an environment of their own. Everything else still comes from the default one.
find_package(GTest REQUIRED CONFIG PATHS ${POTLUCK_TEST_PREFIX})
find_package(benchmark REQUIRED CONFIG PATHS ${POTLUCK_TEST_PREFIX})
find_library(RAPIDCHECK rapidcheck REQUIRED PATHS ${POTLUCK_TEST_PREFIX}/lib)

# The two environments share library names, which CMake cannot put in order. The default one's path is given first.
set(CMAKE_SKIP_BUILD_RPATH ON)
add_link_options(LINKER:-rpath,${POTLUCK_TEST_PREFIX}/lib)

include_directories(cpp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*_test.cpp)
add_executable(potluck-tests cpp/main.cpp ${sources})
target_compile_options(potluck-tests PRIVATE -O0 -Wno-sign-compare)
target_link_libraries(potluck-tests PRIVATE parsers sim experts engine_cpu GTest::gtest GTest::gmock ${RAPIDCHECK})
if(POTLUCK_SANITIZERS)
  # Beside the plain build's programs, which the tests start.
  cmake_path(GET CMAKE_BINARY_DIR FILENAME name)
  set_target_properties(potluck-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/.. SUFFIX -${name})
endif()

add_executable(engine-probe cpp/engine_probe.cpp)
target_link_libraries(engine-probe PRIVATE engine_torch weights)

add_executable(codec-bench ../bench/codec_bench.cpp)
target_link_libraries(codec-bench PRIVATE codec benchmark::benchmark)

add_executable(engine-bench ../bench/engine_bench.cpp)
target_link_libraries(engine-bench PRIVATE engine_torch)

add_executable(hostile ../bench/hostile/main.cpp ../bench/hostile/forger.cpp)
target_link_libraries(hostile PRIVATE client)

add_executable(crowd ../bench/load/main.cpp ../bench/load/load.cpp ../bench/load/variants.cpp ../bench/load/wire.cpp)
target_link_libraries(crowd PRIVATE client sim)

add_executable(averager ../bench/averager.cpp)
target_link_libraries(averager PRIVATE mesh)

foreach(name split expert tree)
  add_executable(${name}-probe ../bench/${name}_probe.cpp)
  target_link_libraries(${name}-probe PRIVATE experts)
endforeach()

add_library(mock-nvml SHARED cpp/mock_nvml.cpp)
set_target_properties(mock-nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/mocks)

add_library(sandbox-probe SHARED cpp/sandbox_probe.cpp)
set_target_properties(sandbox-probe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/mocks)

add_custom_target(test-programs DEPENDS mock-nvml sandbox-probe hostile crowd averager split-probe expert-probe tree-probe
  potluck-tests engine-probe engine-bench codec-bench potluck-engine-test)
