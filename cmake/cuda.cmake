# Decides whether to build the CUDA kernel. Sets `why_no_cuda`, which is empty if it is built, and
# then defines the library `kernel_cuda`.

set(cuda_probe ${CMAKE_BINARY_DIR}/cuda-probe)
string(TOUPPER "${MORPHSTORE_CUDA}" cuda_wanted)
find_program(MORPHSTORE_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
  PATH_SUFFIXES bin NO_CACHE)
if(CMAKE_CUDA_COMPILER)
  set(MORPHSTORE_NVCC ${CMAKE_CUDA_COMPILER})
elseif(DEFINED ENV{CUDACXX})
  set(MORPHSTORE_NVCC $ENV{CUDACXX})
endif()

if(NOT cuda_wanted MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "MORPHSTORE_CUDA is '${MORPHSTORE_CUDA}'. Set it to AUTO, ON or OFF.")
elseif(cuda_wanted STREQUAL "OFF")
  set(why_no_cuda "MORPHSTORE_CUDA was OFF")
elseif(NOT MORPHSTORE_NVCC)
  set(why_no_cuda "no nvcc was found")
else()
  # Code for sm_X0 runs on every X.y, and the driver compiles the last one's PTX for later cards.
  set(architectures "${MORPHSTORE_CUDA_ARCHITECTURES}")
  if(NOT architectures)
    execute_process(COMMAND ${MORPHSTORE_NVCC} --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
    set(architectures 80)
    foreach(architecture 86 89 90 100 120)
      if(known MATCHES "sm_${architecture}\n")
        list(APPEND architectures ${architecture})
      endif()
    endforeach()
  endif()
  string(REPLACE "," ";" architectures "${architectures}")
  list(GET architectures -1 newest)

  # Enabling a broken compiler is a fatal error, so a project of its own tries first. For AUTO it
  # builds the real kernel, as a toolkit can be too old for that alone. Its work is kept.
  string(MD5 compilers "${MORPHSTORE_NVCC} ${CMAKE_CXX_COMPILER} ${CMAKE_GENERATOR}")
  set(probe_build ${cuda_probe}/${compilers})
  file(WRITE ${cuda_probe}/CMakeLists.txt "
    cmake_minimum_required(VERSION 3.21)
    project(probe LANGUAGES CXX CUDA)
    add_library(probe SHARED \"${PROJECT_SOURCE_DIR}/csrc/cuda/launch.cu\")
    target_include_directories(probe PRIVATE
      \"${PROJECT_SOURCE_DIR}/csrc\" \"${PROJECT_SOURCE_DIR}/csrc/cuda/ptx\")
    target_compile_definitions(probe PRIVATE MORPHSTORE_ARCHITECTURES=\"\")
    set_target_properties(probe PROPERTIES CUDA_STANDARD 17 CUDA_ARCHITECTURES ${newest}-virtual)")
  execute_process(
    COMMAND ${CMAKE_COMMAND} -S ${cuda_probe} -B ${probe_build} -G ${CMAKE_GENERATOR}
      -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      -DCMAKE_CUDA_COMPILER=${MORPHSTORE_NVCC}
    RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT failed AND cuda_wanted STREQUAL "AUTO")
    execute_process(COMMAND ${CMAKE_COMMAND} --build ${probe_build}
      RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  endif()
  if(failed)
    file(REMOVE_RECURSE ${probe_build})
    message(STATUS "${output}")
    set(why_no_cuda "nvcc could not compile it")
  else()
    set(why_no_cuda "")
  endif()
endif()

if(why_no_cuda AND cuda_wanted STREQUAL "ON")
  message(FATAL_ERROR "MORPHSTORE_CUDA is ON, but ${why_no_cuda}. "
    "Name a working nvcc in CUDACXX, or set MORPHSTORE_CUDA to AUTO.")
elseif(why_no_cuda)
  message(STATUS "Not building the CUDA kernel: ${why_no_cuda}")
  return()
endif()

set(CMAKE_CUDA_COMPILER ${MORPHSTORE_NVCC})
list(TRANSFORM architectures APPEND -real OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
list(APPEND CMAKE_CUDA_ARCHITECTURES ${newest}-virtual)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)  # so that the module imports with no toolkit and no driver
enable_language(CUDA)

list(JOIN architectures " sm_" names)
add_library(kernel_cuda STATIC csrc/cuda/launch.cu)
target_include_directories(kernel_cuda PUBLIC csrc PRIVATE csrc/cuda/ptx)
target_compile_definitions(kernel_cuda PRIVATE MORPHSTORE_ARCHITECTURES="sm_${names}")
target_compile_options(kernel_cuda PRIVATE
  --resource-usage $<$<BOOL:${MORPHSTORE_WERROR}>:--Werror=all-warnings>)
set_target_properties(kernel_cuda PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
