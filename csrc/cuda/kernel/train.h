// A block trains one probe at a time. Its warps take a batch's rows through forward and backward,
// and then share out the weights to update.
#pragma once

#include "cuda/kernel/head.h"
#include "cuda/kernel/layers.h"
#include "cuda/kernel/rows.h"
#include "cuda/kernel/update.h"
#include "cuda/launch.h"

namespace morphstore::cuda {

// Thread 0 keeps it, so that it takes no registers from the products.
struct Progress {
  uint64_t start;  // in nanoseconds
  double beta1_power;
  double beta2_power;
  AdamStep adam;
  Cursor cursor;
  int32_t epochs;
  int32_t best_epoch;
  bool stopped;
};

struct Shared {
  State state;
  Progress progress;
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
  block_zero(s.own.dh, int64_t{s.own.padded_units} * s.own.rows);
  block_sync();
  block_set_weights(s, [&](int64_t i) { return initial_weight(s.at, s.probe.seed, i); });
}

// Takes each row to its logits in a warp's scratch, and has that warp call `finish(row, scratch)`.
template <typename Finish>
MORPHSTORE_DEVICE void block_forward(Shared& shared, const Batch& batch, const Finish& finish) {
  const State& s = shared.state;
  for (int32_t round = 0; round < batch.cursor.size; round += kRoundRows) {
    if (!mixes(s.probe)) {
      if (round > 0) block_sync();
      warp_project_rows(s, batch, round);
      block_sync();
    }
    for (int32_t place = warp_index(); place < kRoundRows; place += kWarps) {
      const int32_t row = round + place;
      if (row >= batch.cursor.size) break;
      if (mixes(s.probe)) {
        warp_project_layers(s, batch, row);
        warp_sync();
      }
      Scratch& scratch = shared.scratch[warp_index()];
      warp_forward(s, batch, row, mixes(s.probe) ? warp_index() : place, scratch);
      finish(row, scratch);
      warp_sync();  // other lanes may still read this row's Z and scratch
    }
  }
}

// The batch from `start` in the epoch's order, which is empty at its end.
MORPHSTORE_DEVICE Cursor cursor_at(const Probe& probe, int32_t start, uint32_t step) {
  const int32_t left = probe.train.size - start;
  return {start, left < probe.batch_size ? left : probe.batch_size, step};
}

MORPHSTORE_DEVICE void block_train_epoch(Shared& shared) {
  const State& s = shared.state;
  Progress& progress = shared.progress;
  Cursor& cursor = progress.cursor;
  for (int32_t i = thread_index(); i < s.probe.train.size; i += kThreads) {
    s.own.order[i] = static_cast<int32_t>(example_at(s.probe, progress.epochs, i));
  }
  if (thread_index() == 0) cursor = cursor_at(s.probe, 0, cursor.step);
  block_sync();
  const Batch batch{s.probe.train, cursor, true};
  while (cursor.size > 0) {
    block_forward(shared, batch,
                  [&](int32_t row, Scratch& scratch) { warp_backward(s, batch, row, scratch); });
    if (thread_index() == 0) {
      progress.beta1_power *= kBeta1;
      progress.beta2_power *= kBeta2;
      progress.adam = adam_step(s.probe.lr, progress.beta1_power, progress.beta2_power);
    }
    const int32_t size = cursor.size;
    block_sync();
    if (thread_index() == 0) cursor = cursor_at(s.probe, cursor.start + size, cursor.step + 1);
    block_update(s, size, progress.adam);
    block_sync();
  }
}

// Scores the dev split or, once training has stopped, the test split. It leaves each warp's sums in
// shared memory, and gives the test examples their results.
MORPHSTORE_DEVICE void block_score(Shared& shared) {
  const State& s = shared.state;
  const bool& test = shared.progress.stopped;
  const Split& split = test ? s.probe.test : s.probe.dev;
  if (lane_index() == 0) {
    shared.loss[warp_index()] = 0;
    shared.correct[warp_index()] = 0;
  }
  const Cursor whole{0, split.size, 0};
  block_forward(shared, {split, whole, false}, [&](int32_t row, Scratch& scratch) {
    if (test && s.out.test_logits != nullptr) {
      for (int32_t c = lane_index(); c < s.probe.classes; c += kLanes) {
        s.out.test_logits[int64_t{row} * s.probe.classes + c] = scratch.logits[c];
      }
    }
    const Score score = warp_score(s, scratch, split.labels[row]);
    if (lane_index() != 0) return;
    shared.loss[warp_index()] += score.loss;
    shared.correct[warp_index()] += score.prediction == split.labels[row] ? 1 : 0;
    if (test) {
      s.out.predictions[row] = score.prediction;
      s.out.test_loss[row] = score.loss;
    }
  });
}

// Records the dev split's score, decides whether to stop, and keeps the best weights yet.
MORPHSTORE_DEVICE void block_end_epoch(Shared& shared) {
  const State& s = shared.state;
  Progress& progress = shared.progress;
  block_sync();
  if (thread_index() == 0) {
    double loss = 0;
    int32_t correct = 0;
    for (int32_t warp = 0; warp < kWarps; ++warp) {
      loss += shared.loss[warp];
      correct += shared.correct[warp];
    }
    s.out.dev_loss[progress.epochs] = static_cast<float>(loss / s.probe.dev.size);
    s.out.dev_correct[progress.epochs] = correct;
    ++progress.epochs;
    if (progress.epochs == 1 || correct > s.out.dev_correct[progress.best_epoch - 1]) {
      progress.best_epoch = progress.epochs;
    }
    progress.stopped = progress.epochs == s.probe.max_epochs ||
                       should_stop(s.out.dev_loss, s.out.dev_correct, progress.epochs);
  }
  block_sync();
  if (progress.best_epoch != progress.epochs) return;
  for (int64_t i = thread_index(); i < s.own.size; i += kThreads) s.own.best[i] = s.own.values[i];
}

// Returns to the best epoch's weights, and writes what the outcome holds of them.
MORPHSTORE_DEVICE void block_restore_best(const State& s) {
  block_sync();
  block_set_weights(s, [&](int64_t i) {
    const int64_t index = place_of(s, i).value;
    if (s.out.weights != nullptr) s.out.weights[i] = s.own.best[index];
    if (s.out.moments != nullptr) s.out.moments[i] = s.own.first[index];
    return s.own.best[index];
  });
  block_sync();
  for (int32_t l = thread_index(); l < s.probe.layer_count; l += kThreads) {
    s.out.layer_weights[l] = s.own.shares[l];
  }
}

// One call scores both splits, since each call gets its own copy of the forward pass.
MORPHSTORE_DEVICE void block_train_probe(Shared& shared) {
  const State& s = shared.state;
  block_initialise(s);
  while (true) {
    if (shared.progress.stopped) {
      block_restore_best(s);
    } else {
      block_train_epoch(shared);
    }
    block_score(shared);
    if (shared.progress.stopped) return;
    block_end_epoch(shared);
  }
}

MORPHSTORE_DEVICE void block_train_probes(const Launch& launch, Shared& shared) {
  const Call& call = launch.call;
  if (thread_index() == 0) shared.state.pool = call.pool;
  while (true) {
    if (thread_index() == 0) {
      shared.probe = take_ticket(launch.next_probe);
      if (shared.probe < call.count) {
        State& s = shared.state;
        s.probe = call.probes[shared.probe];
        s.out = call.outcomes[shared.probe];
        s.at = layout_of(s.pool, s.probe);
        s.own = workspace_of(s.pool, s.probe, launch.memory + block_index() * launch.block_bytes);
        s.record = record_of(s.probe, s.own.units);
        for (int32_t warp = 0; warp < kWarps; ++warp) place_scratch(s, warp, shared.scratch[warp]);
        shared.progress = {nanoseconds(), 1, 1, {}, {}, 0, 0, false};
      }
    }
    block_sync();
    if (shared.probe >= call.count) return;
    block_train_probe(shared);
    block_sync();
    if (thread_index() == 0) {
      Outcome& out = call.outcomes[shared.probe];
      out.epochs = shared.progress.epochs;
      out.best_epoch = shared.progress.best_epoch;
      out.seconds = 1e-9F * static_cast<float>(nanoseconds() - shared.progress.start);
    }
  }
}

}  // namespace morphstore::cuda
