# The parsers under test. potluck-tests links them, and tools/fuzz.py builds potluck-fuzz of them, with POTLUCK_FUZZ.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
add_library(parsers STATIC ${sources})
target_include_directories(parsers PRIVATE ${CMAKE_BINARY_DIR}/generated)

if(NOT POTLUCK_FUZZ)
  target_compile_options(parsers PRIVATE -O0)
  target_link_libraries(parsers PUBLIC experts)
  return()
endif()

# The targets need only these files of the later folders, which would double the build.
set(upper ledger/chain ledger/details mesh/peer_messages mixture/expert_calls tree/offer experts/block_calls experts/split)
list(TRANSFORM upper REPLACE ".+" "${CMAKE_SOURCE_DIR}/src/\\0.cpp")
add_library(upper_parsers STATIC ${upper})
target_link_libraries(upper_parsers PUBLIC protocol)
target_link_libraries(parsers PUBLIC upper_parsers)

add_executable(potluck-fuzz main.cpp)
target_link_libraries(potluck-fuzz PRIVATE parsers)
target_link_options(potluck-fuzz PRIVATE -fsanitize=fuzzer)

target_precompile_headers(base PRIVATE <algorithm> <chrono> <filesystem> <format> <functional> <map> <ranges> <set> <nlohmann/json.hpp>)
foreach(library spec tokenizer chat reader image data weights codec protocol upper_parsers parsers)
  target_precompile_headers(${library} REUSE_FROM base)
endforeach()
