#include "gpu.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <string>

#include "cuda/workspace.h"
#include "watch.h"

namespace morphstore::cuda {
namespace {

std::string fault;
std::atomic<int64_t> products = 0;

bool dropped(const char* file, int32_t line) {
  return !fault.empty() && fault == std::strrchr(file, '/') + 1 + (":" + std::to_string(line));
}

float from_bf16(uint16_t bits) {
  const uint32_t wide = uint32_t{bits} << 16U;
  float x = 0;
  std::memcpy(&x, &wide, sizeof x);
  return x;
}

struct Fragments {
  float* c;
  const uint32_t* a;
  const uint32_t* b;
};

// The places of elements a_i, b_i and c_i are those of the PTX manual's "Matrix Fragments for
// mma.m16n8k16 with floating point type".
void multiply(void* const* lanes, float (*widen)(uint16_t), bool swapped) {
  ++products;
  const auto of = [&](int32_t lane) { return *static_cast<Fragments*>(lanes[lane]); };
  const auto element = [&](const uint32_t* words, int32_t i) {
    return widen(static_cast<uint16_t>(words[i / 2] >> (i % 2 * 16U)));
  };
  float a[16][16];
  float b[16][8];
  for (int32_t lane = 0; lane < kLanes; ++lane) {
    const int32_t group = lane / 4;
    const int32_t thread = lane % 4;
    const int32_t source = swapped && (lane == 0 || lane == 5) ? 5 - lane : lane;
    for (int32_t i = 0; i < 8; ++i) {
      const int32_t row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
      a[row][thread * 2 + i % 2 + (i < 4 ? 0 : 8)] = element(of(source).a, i);
    }
    for (int32_t i = 0; i < 4; ++i) {
      b[thread * 2 + i % 2 + (i < 2 ? 0 : 8)][group] = element(of(lane).b, i);
    }
  }
  float product[16][8] = {};
  for (int32_t row = 0; row < 16; ++row) {
    for (int32_t k = 0; k < 16; ++k) {
      for (int32_t column = 0; column < 8; ++column) {
        product[row][column] += a[row][k] * b[k][column];
      }
    }
  }
  for (int32_t lane = 0; lane < kLanes; ++lane) {
    for (int32_t i = 0; i < 4; ++i) {
      of(lane).c[i] += product[lane / 4 + (i < 2 ? 0 : 8)][lane % 4 * 2 + i % 2];
    }
  }
}

using Table = std::array<float, 1U << 16U>;

Table every_f16() noexcept {
  Table values{};
  for (int32_t bits = 0; bits < 0x8000; ++bits) {
    const int32_t exponent = bits / 1024;
    const auto digits = static_cast<float>(bits % 1024 + (exponent > 0 ? 1024 : 0));
    const float special = bits % 1024 == 0 ? INFINITY : NAN;
    values[bits] = exponent == 31 ? special : std::ldexp(digits, std::max(exponent, 1) - 25);
    values[bits + 0x8000] = -values[bits];
  }
  return values;
}

const Table kEveryF16 = every_f16();

}  // namespace

void read_fault() {
  const char* text = std::getenv("MORPHSTORE_FAULT");  // NOLINT(concurrency-mt-unsafe)
  fault = text == nullptr ? "" : text;
}

bool has_fault(const char* name) { return fault == name; }
int64_t mma_count() { return products; }

void block_sync(const char* file, int32_t line) {
  if (!dropped(file, line)) fibers::wait_for_block(line);
}

void warp_sync(const char* file, int32_t line) {
  if (!dropped(file, line))
    fibers::wait_for_warp([](void* const*) { watch::order_warp(); }, nullptr);
}

float warp_exchange(float value, int32_t distance) {
  struct Operands {
    float value;
    uint32_t distance;
    float result;
  } own{value, static_cast<uint32_t>(distance), 0};
  const auto exchange = [](void* const* lanes) {
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      auto* operands = static_cast<Operands*>(lanes[lane]);
      operands->result = static_cast<Operands*>(lanes[lane ^ operands->distance])->value;
    }
  };
  fibers::wait_for_warp(exchange, &own);
  return own.result;
}

uint32_t warp_ballot(bool flag) {
  uint32_t word = flag ? 1 : 0;
  const auto ballot = [](void* const* lanes) {
    uint32_t all = 0;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      all |= *static_cast<uint32_t*>(lanes[lane]) << lane;
    }
    for (int32_t lane = 0; lane < kLanes; ++lane) *static_cast<uint32_t*>(lanes[lane]) = all;
  };
  fibers::wait_for_warp(ballot, &word);
  return word;
}

void warp_mma_f16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  Fragments own{c, a, b};
  fibers::wait_for_warp([](void* const* lanes) { multiply(lanes, from_f16, fault == "f16"); },
                        &own);
}

void warp_mma_bf16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  Fragments own{c, a, b};
  fibers::wait_for_warp([](void* const* lanes) { multiply(lanes, from_bf16, fault == "bf16"); },
                        &own);
}

float from_f16(uint16_t bits) { return kEveryF16[bits]; }

uint16_t to_f16(float x) {
  if (std::isnan(x)) return 0x7FFF;
  const float size = std::min(std::abs(x), 65536.0F);  // which comes out as infinity
  const int32_t exponent = std::max(std::ilogb(size), -14);
  const auto digits = static_cast<int32_t>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  return static_cast<uint16_t>((std::signbit(x) ? 0x8000 : 0) + (exponent + 14) * 1024 + digits);
}

uint16_t to_bf16(float x) {
  if (std::isnan(x)) return 0x7FFF;
  uint32_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  return static_cast<uint16_t>((bits + 0x7FFFU + (bits >> 16U) % 2) >> 16U);
}

uint64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace morphstore::cuda
