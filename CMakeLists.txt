cmake_minimum_required(VERSION 4.0)
project(potluck LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(POTLUCK_TEST_PREFIX "" CACHE PATH "Where the test libraries are. Without it, no tests are built.")
set(POTLUCK_SANITIZERS "" CACHE STRING "As -fsanitize takes them.")

# Headers are most of what a file costs, so a folder's files are compiled in batches.
option(CMAKE_UNITY_BUILD "Compile files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

# A fused multiply-add rounds once where two operations round twice, and steps must have the same bits everywhere.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)  # it takes a batched file for a header
if(POTLUCK_SANITIZERS)
  # GCC's warnings are unreliable in instrumented code.
  add_compile_options(-fsanitize=${POTLUCK_SANITIZERS} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -O1 -g1 -w)
  add_link_options(-fsanitize=${POTLUCK_SANITIZERS})
else()
  add_compile_options(-Werror)
endif()
include_directories(src)

find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(CURL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(hwy REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_library(SODIUM sodium REQUIRED)
find_library(PCRE2 pcre2-8 REQUIRED)
find_library(ZSTD zstd REQUIRED)

# One library for each folder. tests/test_layout.py checks which folders each may include.
function(potluck_folder name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.cpp src/${name}/site/*.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  if(NOT sources)
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARGN})
    return()
  endif()
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

potluck_folder(base Threads::Threads OpenSSL::Crypto ICU::uc spdlog::spdlog ${SODIUM})
potluck_folder(net base CURL::libcurl OpenSSL::SSL)
potluck_folder(spec base)
potluck_folder(tokenizer base ${PCRE2})
potluck_folder(chat tokenizer)
potluck_folder(reader base ZLIB::ZLIB ${ZSTD})
potluck_folder(image reader PNG::PNG JPEG::JPEG)
potluck_folder(data spec chat image)
potluck_folder(weights data)
potluck_folder(codec weights hwy::hwy)
# Highway includes these again for each instruction set.
set_source_files_properties(src/codec/kernels_vector.cpp src/codec/matrix_vector.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
potluck_folder(update codec)
potluck_folder(protocol codec)
potluck_folder(store base SQLite3::SQLite3)
potluck_folder(privacy protocol)
potluck_folder(ledger privacy store update)
potluck_folder(engine spec)
potluck_folder(unit engine ledger)
potluck_folder(trust unit)
potluck_folder(mesh ledger net)
potluck_folder(mixture mesh)
potluck_folder(tree unit)
potluck_folder(hub trust)
potluck_folder(volunteer ledger)
potluck_folder(server hub mixture tree)
potluck_folder(client volunteer mixture tree trust)
potluck_folder(backbone server client)
potluck_folder(experts client)
potluck_folder(sim hub volunteer)
set_target_properties(sim PROPERTIES EXCLUDE_FROM_ALL ON)
potluck_folder(cli backbone experts)

# The site is bundled into a header, so that the hub serves it from its own binary.
file(GLOB_RECURSE site_files CONFIGURE_DEPENDS web/src/*)
add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/web/node_modules/.package-lock.json DEPENDS web/package-lock.json
  COMMAND npm ci --no-audit --no-fund --no-update-notifier --ignore-scripts --loglevel=error WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/web)
add_custom_command(OUTPUT generated/site_files.h
  DEPENDS ${site_files} web/bundle.ts web/openapi.json ${CMAKE_SOURCE_DIR}/web/node_modules/.package-lock.json
  COMMAND node bundle.ts ${CMAKE_BINARY_DIR}/generated/site_files.h WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/web)
target_sources(server PRIVATE ${CMAKE_BINARY_DIR}/generated/site_files.h)
target_include_directories(server PRIVATE ${CMAKE_BINARY_DIR}/generated)

# The examples are the templates of `potluck init`.
file(GLOB example_files CONFIGURE_DEPENDS examples/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${example_files})
foreach(path ${example_files})
  cmake_path(GET path STEM name)
  file(READ ${path} text)
  string(APPEND examples "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
configure_file(src/cli/examples.h.in generated/examples.h @ONLY)
target_include_directories(cli PRIVATE ${CMAKE_BINARY_DIR}/generated)

add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
if(POTLUCK_FUZZ)
  return()
endif()

add_subdirectory(src/engine/torch EXCLUDE_FROM_ALL)
add_executable(potluck-engine src/unit/engine_main.cpp)
target_link_libraries(potluck-engine PRIVATE engine_torch unit)

add_executable(potluck src/cli/main.cpp)
target_link_libraries(potluck PRIVATE cli)

add_subdirectory(src/capi)

add_custom_command(OUTPUT demo.txt DEPENDS tools/demo_text.py
  COMMAND python ${CMAKE_SOURCE_DIR}/tools/demo_text.py demo.txt)
add_custom_target(demo-text ALL DEPENDS demo.txt)

if(EXISTS "${POTLUCK_TEST_PREFIX}")
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
