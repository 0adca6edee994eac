# Defines the library `kernel_cuda` for tests: the CUDA kernel's source on CPU fibers.

set(gpu tests/native/gpu)
set(emulator ${gpu}/fibers.cpp ${gpu}/gpu.cpp ${gpu}/launch.cpp ${gpu}/watch.cpp)
add_library(kernel_cuda STATIC ${gpu}/kernel.cpp ${emulator})
target_include_directories(kernel_cuda PUBLIC csrc PRIVATE ${gpu})
target_link_libraries(kernel_cuda PUBLIC Threads::Threads)

# Fibers are slow, so this is optimised in any build.
target_compile_options(kernel_cuda PRIVATE -O2 -fno-strict-aliasing -fcf-protection=none)

# The sanitizers' own libraries cannot follow a switch of stacks. TSan's instrumentation alone gives
# a call before each of the kernel's reads and writes, which watch.cpp answers.
set_property(SOURCE ${emulator} PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
set_property(SOURCE ${gpu}/kernel.cpp
  PROPERTY COMPILE_OPTIONS -fno-sanitize=address -fsanitize=thread)
