cmake_minimum_required(VERSION 3.21)
project(morphstore LANGUAGES CXX)

set(MORPHSTORE_CUDA AUTO CACHE STRING "Build the CUDA kernel: AUTO, ON or OFF")
set(MORPHSTORE_CUDA_ARCHITECTURES "" CACHE STRING "Such as 80,90. Default: sm_80 and later")
option(MORPHSTORE_WERROR "Treat warnings as errors" OFF)
option(MORPHSTORE_MODULE "Build the Python module" ON)
option(MORPHSTORE_UNITY "Compile each Python module as one unit" ON)
option(MORPHSTORE_RUNNER "Build the tests' standalone runner" OFF)
option(MORPHSTORE_EMULATE_AVX512 "For the runner: replace AVX-512's intrinsics with plain C++" OFF)
option(MORPHSTORE_EMULATE_AMX "For the runner: the same for the AMX build" OFF)
option(MORPHSTORE_EMULATE_CUDA "For tests: run the CUDA kernel on CPU fibers" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Link-time optimisation could move one instruction set's code into another's.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

set(warnings -Wall -Wextra -Wshadow $<$<BOOL:${MORPHSTORE_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

find_package(Threads REQUIRED)
add_library(native STATIC
  csrc/parallel.cpp csrc/cpu/builds.cpp csrc/cpu/cohorts.cpp csrc/cpu/train.cpp
  csrc/cpu/int8/layer.cpp csrc/cpu/trainee.cpp)
target_include_directories(native PUBLIC csrc)
target_link_libraries(native PUBLIC Threads::Threads)

function(add_kernel name)
  target_sources(native PRIVATE csrc/cpu/isa/${name}.cpp)
  set_property(SOURCE csrc/cpu/isa/${name}.cpp
    PROPERTY COMPILE_OPTIONS -ffp-contract=fast -fno-math-errno ${ARGN})
endfunction()

# Ask the compiler for its target, which need not be the machine that builds.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGET_X86_64)
check_cxx_symbol_exists(__aarch64__ "" TARGET_ARM64)
# The int8 builds must agree to the bit, so none fuses a multiplication with a sum.
set(unfused -ffp-contract=off -Wno-psabi)
add_kernel(portable)
add_kernel(int8_portable ${unfused})
if(TARGET_X86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set(avx512_bf16 ${avx512} -mavx512bf16)
  set(amx_bf16 ${avx512_bf16} -mamx-tile -mamx-bf16)
  set(vnni -mavx512f -mavx512bw -mavx512vl -mavx512vnni)
  set(emulated -I${PROJECT_SOURCE_DIR}/tests/native/avx512 -Wno-psabi)
  if(MORPHSTORE_EMULATE_AVX512)
    set(avx512 ${emulated})
    set(avx512_bf16 ${emulated})
    set(vnni ${emulated})
  endif()
  if(MORPHSTORE_EMULATE_AMX)
    set(amx_bf16 ${emulated})
  endif()
  add_kernel(avx2 ${avx2})
  add_kernel(avx512 ${avx512})
  add_kernel(avx512_bf16 ${avx512_bf16})
  add_kernel(int8_avx2 ${unfused} -mavx2)
  add_kernel(int8_vnni ${unfused} ${vnni})
  # The build asks Linux for AMX, and needs a compiler and an assembler that know it.
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_FLAGS -mamx-tile)
  check_cxx_source_compiles("#include <immintrin.h>\nint main() { _tile_zero(0); }" COMPILES_AMX)
  unset(CMAKE_REQUIRED_FLAGS)
  if(COMPILES_AMX AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_kernel(amx_bf16 ${amx_bf16})
    target_compile_definitions(native PRIVATE MORPHSTORE_BUILDS_AMX)
  endif()
elseif(TARGET_ARM64)
  add_kernel(neon)
  add_kernel(int8_dot_product ${unfused} -march=armv8.2-a+dotprod)
endif()

if(MORPHSTORE_EMULATE_CUDA)
  include(cmake/emulator.cmake)
elseif(MORPHSTORE_MODULE)
  include(cmake/cuda.cmake)
endif()

if(MORPHSTORE_RUNNER)
  add_executable(runner tests/native/runner.cpp)
  target_link_libraries(runner PRIVATE native)
  if(MORPHSTORE_EMULATE_CUDA)
    target_link_libraries(runner PRIVATE kernel_cuda)
    target_compile_definitions(runner PRIVATE MORPHSTORE_EMULATE_CUDA)
  endif()
endif()

if(MORPHSTORE_MODULE)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  # Most of a binding's compile time is pybind11's, which a module of one unit pays once.
  # It is set only here, since each kernel build needs a unit and flags of its own.
  set(CMAKE_UNITY_BUILD ${MORPHSTORE_UNITY})

  pybind11_add_module(_core NO_EXTRAS
    csrc/bindings/attention.cpp csrc/bindings/call.cpp csrc/bindings/core.cpp csrc/bindings/cpu.cpp
    csrc/bindings/examples.cpp csrc/bindings/int8.cpp)
  target_link_libraries(_core PRIVATE native)
  target_compile_definitions(_core PRIVATE MORPHSTORE_WHY_NO_CUDA="${why_no_cuda}")
  install(TARGETS _core DESTINATION morphstore)

  if(TARGET kernel_cuda)
    pybind11_add_module(_cuda NO_EXTRAS
      csrc/bindings/call.cpp csrc/bindings/cuda.cpp csrc/cuda/parcel.cpp)
    target_link_libraries(_cuda PRIVATE kernel_cuda)
    # Keep this copy of the CUDA runtime apart from torch's.
    target_link_options(_cuda PRIVATE LINKER:--exclude-libs,ALL)
    install(TARGETS _cuda DESTINATION morphstore)
  endif()
endif()
