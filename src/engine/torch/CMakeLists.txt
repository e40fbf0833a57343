# Part of the main build, and also a project of its own that needs only C++20 and a PyTorch install:
#   cmake -S src/engine/torch -B build/alone -DTORCH_ROOT="$(python -c 'import torch; print(torch.__path__[0])')"
cmake_minimum_required(VERSION 3.22)
project(potluck_engine LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_STANDARD 20)
  add_compile_options(-O2 -ffp-contract=off)
  include_directories(../..)
  set(sources albert builder experts gpt2 graph heads llama mlp model own recipe resnet shapes tuning written)
  list(TRANSFORM sources REPLACE ".+" "../../spec/\\0.cpp")
  add_library(engine STATIC ${sources})
endif()

# Found by hand, as PyTorch's own CMake package wants the whole CUDA toolkit, and nothing here is compiled for a GPU.
find_path(TORCH_INCLUDE ATen/ATen.h HINTS ${TORCH_ROOT}/include REQUIRED)
foreach(name torch torch_cpu c10)
  find_library(LIBRARY_${name} ${name} HINTS ${TORCH_ROOT}/lib REQUIRED)
endforeach()

add_library(engine_torch STATIC attention.cpp devices.cpp gradients.cpp inner_optimizer.cpp layers.cpp mixture.cpp
  tasks.cpp torch_engine.cpp unit_run.cpp)
target_include_directories(engine_torch SYSTEM PRIVATE ${TORCH_INCLUDE} ${TORCH_INCLUDE}/torch/csrc/api/include)
# libtorch has no symbol that is called, but loading it is what registers the GPU's kernels.
target_link_libraries(engine_torch PUBLIC engine
  -Wl,--push-state,--no-as-needed ${LIBRARY_torch} -Wl,--pop-state ${LIBRARY_torch_cpu} ${LIBRARY_c10})

if(NOT PROJECT_IS_TOP_LEVEL)
  find_package(OpenMP REQUIRED)
  file(GLOB kernels CONFIGURE_DEPENDS ../cpu/*.cpp)
  add_library(engine_cpu STATIC ${kernels})
  if(POTLUCK_SANITIZERS)
    # Only addresses are checked: one sanitizer cannot see OpenMP's barriers, and the other takes many minutes a file.
    target_compile_options(engine_cpu PRIVATE -fno-sanitize=thread,undefined,float-cast-overflow)
  else()
    target_compile_options(engine_cpu PRIVATE -O3)
  endif()
  # Highway includes these again for each instruction set.
  set(vectorised activations elements norms products softmax)
  list(TRANSFORM vectorised REPLACE ".+" "../cpu/\\0.cpp")
  set_source_files_properties(${vectorised} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # These instruction sets add nothing that the kernels use to the one below them.
  target_compile_definitions(engine_cpu PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX10_2)")
  target_link_libraries(engine_cpu PUBLIC engine hwy::hwy PRIVATE OpenMP::OpenMP_CXX)
  target_sources(engine_torch PRIVATE block_runner.cpp expert_runner.cpp fast.cpp)
  target_compile_definitions(engine_torch PRIVATE POTLUCK_FAST_KERNELS)
  target_link_libraries(engine_torch PRIVATE engine_cpu OpenMP::OpenMP_CXX)
endif()

add_executable(potluck-engine-test self_test.cpp)
target_link_libraries(potluck-engine-test PRIVATE engine_torch)
