// A block trains one probe at a time. Its warps take a row each through forward and backward, with
// no barrier between them, and then share out the weights to update.
#pragma once

#include "cuda/kernel/head.h"
#include "cuda/kernel/update.h"
#include "cuda/launch.h"

namespace morphstore::cuda {

struct Shared {
  State state;
  Scratch scratch[kWarps];
  double loss[kWarps];
  int32_t correct[kWarps];
  int32_t probe;
};

// `weight` takes an index that follows `Layout`. A barrier must come before the weights are used.
template <typename Weight>
MORPHSTORE_DEVICE void block_set_weights(const State& s, const Weight& weight) {
  for (int64_t i = s.at.w1 + thread_index(); i < s.at.size; i += kThreads) {
    const Place place = place_of(s, i);
    const float value = weight(i);
    s.own.values[place.value] = value;
    if (place.packed >= 0) s.own.w[place.packed] = to_f16(value);
  }
  if (warp_index() != 0) return;
  for (int32_t l = lane_index(); l < s.probe.layer_count; l += kLanes) mix_of(s)[l] = weight(l);
  warp_softmax(mix_of(s), s.probe.layer_count, s.own.shares);
}

template <typename T>
MORPHSTORE_DEVICE void block_zero(T* array, int64_t size) {
  for (int64_t i = thread_index(); i < size; i += kThreads) array[i] = 0;
}

// Padding starts at zero and gets a zero gradient, so it stays zero.
MORPHSTORE_DEVICE void block_initialise(const State& s) {
  block_zero(s.own.values, s.own.size);
  block_zero(s.own.first, s.own.size);
  block_zero(s.own.second, s.own.size);
  block_zero(s.own.w, s.own.tiled);
  block_zero(s.own.dh, int64_t{s.own.groups} * kGroupUnits * s.own.rows);
  block_sync();
  block_set_weights(s, [&](int64_t i) { return initial_weight(s.at, s.probe.seed, i); });
}

struct Progress {
  uint32_t steps = 0;
  double beta1_power = 1;
  double beta2_power = 1;
};

MORPHSTORE_DEVICE void block_train_epoch(Shared& shared, int32_t epoch, Progress& progress) {
  const State& s = shared.state;
  const Split& train = s.probe.train;
  for (int32_t i = thread_index(); i < train.size; i += kThreads) {
    s.own.order[i] = static_cast<int32_t>(example_at(s.probe, epoch, i));
  }
  block_sync();
  for (int32_t start = 0; start < train.size; ++progress.steps) {
    const int32_t left = train.size - start;
    const int32_t batch = left < s.probe.batch_size ? left : s.probe.batch_size;
    for (int32_t i = warp_index(); i < batch; i += kWarps) {
      const int32_t example = s.own.order[start + i];
      const Row row{train.rows[example], i, progress.steps, true};
      warp_forward(s, row, shared.scratch[warp_index()]);
      warp_backward(s, row, shared.scratch[warp_index()], train.labels[example], batch);
    }
    block_sync();
    progress.beta1_power *= kBeta1;
    progress.beta2_power *= kBeta2;
    block_update(s, batch, adam_step(s.probe.lr, progress.beta1_power, progress.beta2_power));
    block_sync();
    start += batch;
  }
}

// Leaves each warp's sums in shared memory. Given `out`, it also writes each example's results.
MORPHSTORE_DEVICE void block_score(Shared& shared, const Split& split, const Outcome* out) {
  const State& s = shared.state;
  Scratch& scratch = shared.scratch[warp_index()];
  double loss = 0;
  int32_t correct = 0;
  for (int32_t i = warp_index(); i < split.size; i += kWarps) {
    warp_forward(s, {split.rows[i], 0, 0, false}, scratch);
    if (out != nullptr && out->test_logits != nullptr) {
      for (int32_t c = lane_index(); c < s.probe.classes; c += kLanes) {
        out->test_logits[int64_t{i} * s.probe.classes + c] = scratch.logits[c];
      }
    }
    const Score score = warp_score(s, scratch, split.labels[i]);
    loss += score.loss;
    correct += score.prediction == split.labels[i] ? 1 : 0;
    if (out != nullptr && lane_index() == 0) {
      out->predictions[i] = score.prediction;
      out->test_loss[i] = score.loss;
    }
  }
  if (lane_index() == 0) {
    shared.loss[warp_index()] = loss;
    shared.correct[warp_index()] = correct;
  }
}

MORPHSTORE_DEVICE void block_score_dev(Shared& shared, int32_t epoch, const Outcome& out) {
  block_score(shared, shared.state.probe.dev, nullptr);
  block_sync();
  if (thread_index() == 0) {
    double loss = 0;
    int32_t correct = 0;
    for (int32_t warp = 0; warp < kWarps; ++warp) {
      loss += shared.loss[warp];
      correct += shared.correct[warp];
    }
    out.dev_loss[epoch] = static_cast<float>(loss / shared.state.probe.dev.size);
    out.dev_correct[epoch] = correct;
  }
  block_sync();
}

// Returns to the best epoch's weights, and writes what the outcome holds of them.
MORPHSTORE_DEVICE void block_finish(Shared& shared, const Outcome& out) {
  const State& s = shared.state;
  block_sync();
  block_set_weights(s, [&](int64_t i) {
    const int64_t index = place_of(s, i).value;
    if (out.weights != nullptr) out.weights[i] = s.own.best[index];
    if (out.moments != nullptr) out.moments[i] = s.own.first[index];
    return s.own.best[index];
  });
  block_sync();
  for (int32_t l = thread_index(); l < s.probe.layer_count; l += kThreads) {
    out.layer_weights[l] = s.own.shares[l];
  }
  block_score(shared, s.probe.test, &out);
}

MORPHSTORE_DEVICE void block_train_probe(Shared& shared, Outcome& out) {
  const State& s = shared.state;
  const uint64_t start = nanoseconds();
  block_initialise(s);
  Progress progress;
  int32_t epochs = 0;
  int32_t best_epoch = 0;
  while (epochs < s.probe.max_epochs && !should_stop(out.dev_loss, out.dev_correct, epochs)) {
    block_train_epoch(shared, epochs, progress);
    block_score_dev(shared, epochs, out);
    ++epochs;
    if (epochs == 1 || out.dev_correct[epochs - 1] > out.dev_correct[best_epoch - 1]) {
      best_epoch = epochs;
      for (int64_t i = thread_index(); i < s.own.size; i += kThreads) {
        s.own.best[i] = s.own.values[i];
      }
    }
  }
  block_finish(shared, out);
  if (thread_index() == 0) {
    out.epochs = epochs;
    out.best_epoch = best_epoch;
    out.seconds = 1e-9F * static_cast<float>(nanoseconds() - start);
  }
}

MORPHSTORE_DEVICE void block_train_probes(const Launch& launch, Shared& shared) {
  const Call& call = launch.call;
  while (true) {
    if (thread_index() == 0) {
      shared.probe = take_ticket(launch.next_probe);
      if (shared.probe < call.count) {
        State& s = shared.state;
        s.pool = call.pool;
        s.probe = call.probes[shared.probe];
        s.at = layout_of(s.pool, s.probe);
        s.own = workspace_of(s.pool, s.probe, launch.memory + block_index() * launch.block_bytes);
        s.record = record_of(s.probe, s.own.units);
      }
    }
    block_sync();
    if (shared.probe >= call.count) return;
    block_train_probe(shared, call.outcomes[shared.probe]);
    block_sync();
  }
}

}  // namespace morphstore::cuda
