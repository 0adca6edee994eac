#include "kernel.h"

namespace morphstore::cuda {

void kernel_train(const Launch& launch, Shared& shared) { block_train_probes(launch, shared); }

}  // namespace morphstore::cuda
