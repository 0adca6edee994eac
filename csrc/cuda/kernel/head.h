// The rest of a row's work, in float32: from Z to the logits, and back. A warp does it alone.
//
// Lane i owns every 32nd unit and class from i, so a barrier is needed only to read another's.
#pragma once

#include "cuda/kernel/state.h"

namespace morphstore::cuda {

// A warp's shared memory. Each array holds values, and then their gradient.
struct Scratch {
  float hidden[kMaxHidden];
  float few_logits[kFewClasses];
  float* logits;   // those, or the warp's part of `Workspace::logits`
  float* outputs;  // of the first layer, which are the logits if there is no hidden layer
};

// For a new probe. Choosing the places where they are used would spill registers.
MORPHSTORE_DEVICE void place_scratch(const State& s, int64_t warp, Scratch& scratch) {
  const int32_t classes = s.probe.classes;
  scratch.logits = classes <= kFewClasses ? scratch.few_logits : s.own.logits + warp * classes;
  scratch.outputs = s.probe.hidden > 0 ? scratch.hidden : scratch.logits;
}

// The row's Z is in `slot`.
MORPHSTORE_DEVICE void warp_forward(const State& s, const Batch& batch, int32_t row, int32_t slot,
                                    Scratch& scratch) {
  const int32_t units = s.own.units;
  const Dropout dropout(s.probe, Stream::kHiddenDropout, batch, row);
  const float gain = dropout_gain(s.probe, batch);
  for (int32_t u = lane_index(); u < units; u += kLanes) {
    float h = 0;
    for (int32_t term = 0; term < s.own.terms; ++term) {
      h += (mixes(s.probe) ? s.own.shares[term] : 1.0F) * term_of(s.own, slot, term)[u];
    }
    h += b1_of(s)[u];
    if (s.probe.hidden > 0) {
      h = dropout.keeps(u) && (!s.probe.relu || h > 0) ? h * gain : 0;
    }
    scratch.outputs[u] = h;
  }
  if (s.probe.hidden == 0) return;
  for (int32_t c = 0; c < s.probe.classes; ++c) {
    float total = 0;
    for (int32_t u = lane_index(); u < units; u += kLanes) {
      total += w2_of(s)[c * units + u] * scratch.hidden[u];
    }
    total = warp_sum(total);
    if (lane_index() == c % kLanes) scratch.logits[c] = total + b2_of(s)[c];
  }
}

struct Score {
  float loss;
  int32_t prediction;  // the first of the largest logits, or 0 if they are undefined
};

MORPHSTORE_DEVICE Score warp_score(const State& s, Scratch& scratch, int32_t label) {
  float top = -INFINITY;
  float own = 0;
  int32_t best = 0;
  for (int32_t c = lane_index(); c < s.probe.classes; c += kLanes) {
    if (scratch.logits[c] > top) {
      top = scratch.logits[c];
      best = c;
    }
    if (c == label) own = scratch.logits[c];
  }
  const bool holds_top = top == warp_max(top);
  const float first = -warp_max(holds_top ? -static_cast<float>(best) : -INFINITY);
  const float log_total = warp_softmax(scratch.logits, s.probe.classes, scratch.logits);
  return {log_total - warp_sum(own), static_cast<int32_t>(first)};
}

// Writes the gradient of the mix's logits, through the softmax.
MORPHSTORE_DEVICE void warp_mix_gradient(const State& s, const float* dh, float* out) {
  warp_sync();
  float mean = 0;
  for (int32_t l = lane_index(); l < s.probe.layer_count; l += kLanes) {
    const float* z = term_of(s.own, warp_index(), l);
    float total = 0;
    for (int32_t u = 0; u < s.own.units; ++u) total += dh[u] * z[u];
    out[l] = total;
    mean += s.own.shares[l] * total;
  }
  mean = warp_sum(mean);
  for (int32_t l = lane_index(); l < s.probe.layer_count; l += kLanes) {
    out[l] = s.own.shares[l] * (out[l] - mean);
  }
}

// Leaves the row's part of every gradient in its record and in `Workspace::dh`.
MORPHSTORE_DEVICE void warp_backward(const State& s, const Batch& batch, int32_t row,
                                     Scratch& scratch) {
  const int32_t label = batch.split.labels[example_of(s, batch, row)];
  const int32_t units = s.own.units;
  float* record = s.own.records + int64_t{row} * s.record.size;
  warp_softmax(scratch.logits, s.probe.classes, scratch.logits);
  for (int32_t c = lane_index(); c < s.probe.classes; c += kLanes) {
    scratch.logits[c] =
        (scratch.logits[c] - (c == label ? 1.0F : 0.0F)) / static_cast<float>(batch.cursor.size);
    record[s.record.logits + c] = scratch.logits[c];
  }
  if (s.probe.hidden > 0) {
    warp_sync();
    const Dropout dropout(s.probe, Stream::kHiddenDropout, batch, row);
    const float gain = dropout_gain(s.probe, batch);
    for (int32_t u = lane_index(); u < units; u += kLanes) {
      float total = 0;
      for (int32_t c = 0; c < s.probe.classes; ++c) {
        total += scratch.logits[c] * w2_of(s)[c * units + u];
      }
      const bool active = dropout.keeps(u) && (!s.probe.relu || scratch.hidden[u] > 0);
      record[s.record.hidden + u] = scratch.hidden[u];
      scratch.hidden[u] = active ? total * gain : 0;
    }
  }
  const float* dh = scratch.outputs;
  for (int32_t u = lane_index(); u < units; u += kLanes) {
    record[s.record.dh + u] = dh[u];
    s.own.dh[int64_t{u} * s.own.rows + row] = to_bf16(dh[u]);
  }
  if (mixes(s.probe)) warp_mix_gradient(s, dh, record + s.record.mix);
}

}  // namespace morphstore::cuda
