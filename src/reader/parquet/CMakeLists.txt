# A project of its own, since Arrow is large and lives in an environment of its own.
cmake_minimum_required(VERSION 3.28)
project(potluck-parquet LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers -Werror)

find_package(Parquet REQUIRED)

add_executable(potluck-parquet main.cpp)
target_include_directories(potluck-parquet PRIVATE ../..)
target_link_libraries(potluck-parquet PRIVATE Parquet::parquet_shared)
