// A call's structs and small arrays in one run of bytes, so that a launch needs one copy each way.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "cuda/launch.h"

namespace morphstore::cuda {

class Parcel {
 public:
  // The call's pool is on the device already. The rest is the host's, and must outlive the parcel.
  // Throws std::invalid_argument for a probe that the kernel cannot train.
  explicit Parcel(const Call& call);

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] int64_t block_bytes() const { return block_bytes_; }

  // Fills `host` with what the kernel must find at `device`.
  void pack(char* host, char* device) const;

  [[nodiscard]] Launch launch(char* device, char* memory, int32_t blocks) const;

  // Completes the call's outcomes from what the kernel left.
  void unpack(const char* host) const;

 private:
  int64_t reserve(int64_t bytes);

  Call call_;
  int64_t bytes_ = 0;
  int64_t block_bytes_ = 0;
  int64_t ticket_;  // offsets, like the next three
  int64_t probes_;
  int64_t outcomes_;
  // By start and size, as probes that differ only in their seed share their splits.
  std::map<std::pair<const void*, int64_t>, int64_t> arrays_;
};

}  // namespace morphstore::cuda
