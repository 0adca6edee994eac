// csrc/cuda/launch.h on the CPU: the kernel's own source, with a thread for each block.
#include "cuda/launch.h"

#include <cstring>
#include <thread>
#include <vector>

#include "cuda/kernel/train.h"

namespace morphstore::cuda {

int32_t driver_version() { return 1; }
int32_t device_count() { return 1; }
int32_t resident_blocks(int32_t /*device*/) { return 2; }
std::string built_with() { return "emulation"; }  // NOLINT(modernize-use-string-view)

// Memory starts as NaN, in every floating-point type. The launch is complete on return.
void start(const Launch& launch, int32_t /*device*/, uintptr_t /*stream*/) {
  read_fault();
  std::memset(launch.memory, 0xFF, launch.blocks * launch.block_bytes);
  std::vector<std::thread> blocks;
  blocks.reserve(launch.blocks);
  for (int32_t index = 0; index < launch.blocks; ++index) {
    blocks.emplace_back([&launch, index] {
      std::vector<Shared> shared(1);
      std::memset(shared.data(), 0xFF, sizeof(Shared));
      fibers::run_block(index, [&] { block_train_probes(launch, shared[0]); });
    });
  }
  for (std::thread& block : blocks) block.join();
}

}  // namespace morphstore::cuda
