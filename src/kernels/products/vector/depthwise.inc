// Depthwise convolution, with vectors across the channels. Several places share each weight.

enum { DEPTHWISE_PLACES = 4 };

MR_ALWAYS_INLINE void depthwise_tile(int places, int vectors, bool is_edge,
                                     const mr_depthwise_block *block, int64_t place,
                                     int64_t channel) {
  int64_t count = block->channels - channel;
  int64_t stride = block->channel_stride;
  const real *inputs[DEPTHWISE_PLACES];
  vector sums[DEPTHWISE_PLACES][2];
  MR_UNROLL for (int i = 0; i < places; i++) {
    inputs[i] = (const real *)block->input + block->place_offsets[place + i] + channel;
    MR_UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = (vector){0};
  }
  for (int64_t tap = 0; tap < block->tap_count; tap++) {
    const real *weights = (const real *)block->weights + tap * stride + channel;
    int64_t offset = block->tap_offsets[tap];
    MR_UNROLL for (int v = 0; v < vectors; v++) {
      vector weight = load_some(weights + v * LANES, is_edge, count);
      MR_UNROLL for (int i = 0; i < places; i++) {
        vector input = load_some(inputs[i] + offset + v * LANES, is_edge, count);
        sums[i][v] = mr_fma(input, weight, sums[i][v]);
      }
    }
  }
  real *output = (real *)block->output + place * stride + channel;
  bool accumulates = block->accumulates;
  MR_UNROLL for (int i = 0; i < places; i++) {
    MR_UNROLL for (int v = 0; v < vectors; v++) {
      real *target = output + i * stride + v * LANES;
      if (accumulates) sums[i][v] += load_some(target, is_edge, count);
      store_some(target, sums[i][v], is_edge, count);
    }
  }
}

MR_ALWAYS_INLINE void depthwise_places(int places, const mr_depthwise_block *block, int64_t place) {
  int64_t channel = 0;
  for (; channel + 2 * LANES <= block->channels; channel += 2 * LANES)
    depthwise_tile(places, 2, false, block, place, channel);
  if (channel + LANES <= block->channels) {
    depthwise_tile(places, 1, false, block, place, channel);
    channel += LANES;
  }
  if (channel == block->channels) return;
  for (int i = 0; i < places; i++) depthwise_tile(1, 1, true, block, place + i, channel);
}

static void convolve_depthwise(const mr_depthwise_block *block) {
  int64_t place = 0;
  for (; place + DEPTHWISE_PLACES <= block->place_count; place += DEPTHWISE_PLACES)
    depthwise_places(DEPTHWISE_PLACES, block, place);
  for (; place < block->place_count; place++) depthwise_places(1, block, place);
}
