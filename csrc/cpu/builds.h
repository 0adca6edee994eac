// The kernel builds in this binary, and which of them the processor can run.
#pragma once

#include <string>
#include <vector>

#include "cpu/attention.h"
#include "cpu/kernel.h"

namespace morphstore::cpu {

struct Build {
  const char* name;
  bool usable;
  Kernel* (*new_kernel)(const Pool&, const Probe&);
  void (*attend)(const Attention&);
};

// Fastest first.
const std::vector<Build>& builds();

// Throws std::invalid_argument unless that build is present and usable.
const Build& find_build(const std::string& name);

}  // namespace morphstore::cpu
