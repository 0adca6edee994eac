// The kernel's entry point, which is all that kernel.cpp holds: each access there is watched.
#pragma once

#include "cuda/kernel/train.h"

namespace morphstore::cuda {

void kernel_train(const Launch& launch, Shared& shared);

}  // namespace morphstore::cuda
