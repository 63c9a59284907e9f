// The transforms of Winograd's F(4, 3) at the points 0, 1, -1, 2, -2 and infinity, applied down the
// columns of a tile and then along its rows, with vectors across the channels.

enum { SIDE = MR_WINOGRAD_TILE + 2 };

MR_ALWAYS_INLINE vector add_multiple(vector sum, float factor, vector value) {
  return mr_fma(mr_splat(factor), value, sum);
}

MR_ALWAYS_INLINE void transform_input_line(const vector *line, vector *out_line) {
  vector even_at_one = add_multiple(line[4], -4, line[2]);
  vector odd_at_one = add_multiple(line[3], -4, line[1]);
  vector even_at_two = line[4] - line[2];
  vector odd_at_two = line[3] - line[1];
  out_line[0] = add_multiple(even_at_two, 4, line[0] - line[2]);
  out_line[1] = even_at_one + odd_at_one;
  out_line[2] = even_at_one - odd_at_one;
  out_line[3] = add_multiple(even_at_two, 2, odd_at_two);
  out_line[4] = add_multiple(even_at_two, -2, odd_at_two);
  out_line[5] = add_multiple(line[5] - line[3], -4, odd_at_two);
}

// The weights are the most numerous, so their factors of 1/4, -1/6 and 1/24 are left to the output.
MR_ALWAYS_INLINE void transform_weight_line(const vector *line, vector *out_line) {
  vector even_at_one = line[0] + line[2];
  vector even_at_two = add_multiple(line[0], 4, line[2]);
  out_line[0] = line[0];
  out_line[1] = even_at_one + line[1];
  out_line[2] = even_at_one - line[1];
  out_line[3] = add_multiple(even_at_two, 2, line[1]);
  out_line[4] = add_multiple(even_at_two, -2, line[1]);
  out_line[5] = line[2];
}

// Gives 24 times the outputs, which keeps every factor a whole number.
MR_ALWAYS_INLINE void transform_output_line(const vector *line, vector *out_line) {
  vector even_at_one = (line[1] + line[2]) * -4;
  vector odd_at_one = (line[1] - line[2]) * -4;
  vector even_at_two = line[3] + line[4];
  vector odd_at_two = line[3] - line[4];
  out_line[0] = add_multiple(even_at_one + even_at_two, 6, line[0]);
  out_line[1] = add_multiple(odd_at_one, 2, odd_at_two);
  out_line[2] = add_multiple(even_at_one, 4, even_at_two);
  out_line[3] = add_multiple(add_multiple(odd_at_one, 8, odd_at_two), 24, line[5]);
}

static void transform_input(const float *const *pixels, int64_t first, int64_t channels,
                            float *out_tile, int64_t position_stride) {
  for (int64_t channel = 0; channel < channels; channel += LANES) {
    vector halfway[SIDE][SIDE];
    vector line[SIDE];
    vector transformed[SIDE];
    for (int x = 0; x < SIDE; x++) {
      MR_UNROLL for (int y = 0; y < SIDE; y++) {
        line[y] = mr_vector_load(pixels[y * SIDE + x] + first + channel);
      }
      transform_input_line(line, transformed);
      MR_UNROLL for (int y = 0; y < SIDE; y++) halfway[y][x] = transformed[y];
    }
    for (int y = 0; y < SIDE; y++) {
      transform_input_line(halfway[y], transformed);
      float *target = out_tile + y * SIDE * position_stride + channel;
      MR_UNROLL for (int x = 0; x < SIDE; x++) {
        mr_vector_store(target + x * position_stride, transformed[x]);
      }
    }
  }
}

MR_ALWAYS_INLINE void transform_weight_vector(const float *source, int64_t tap_stride,
                                              float *target, int64_t position_stride) {
  vector halfway[SIDE][3];
  vector line[3];
  vector transformed[SIDE];
  MR_UNROLL for (int x = 0; x < 3; x++) {
    MR_UNROLL for (int y = 0; y < 3; y++) line[y] =
        mr_vector_load(source + (y * 3 + x) * tap_stride);
    transform_weight_line(line, transformed);
    MR_UNROLL for (int y = 0; y < SIDE; y++) halfway[y][x] = transformed[y];
  }
  MR_UNROLL for (int y = 0; y < SIDE; y++) {
    transform_weight_line(halfway[y], transformed);
    MR_UNROLL for (int x = 0; x < SIDE; x++) {
      mr_vector_store(target + (y * SIDE + x) * position_stride, transformed[x]);
    }
  }
}

static void transform_weights(const mr_panel_source *taps, int64_t tap_stride, float *out_panels,
                              int64_t position_stride) {
  for (int64_t k = 0; k < taps->depth; k++) {
    const float *row = (const float *)taps->data + k * taps->depth_stride;
    for (int64_t j = 0; j < taps->columns; j += LANES) {
      float *target = packed_column(out_panels, taps->depth, j) + k * PANEL_COLUMNS;
      transform_weight_vector(row + j, tap_stride, target, position_stride);
    }
  }
}

static bool transform_output(const float *tile, int64_t position_stride, int64_t channels,
                             float *const *out_pixels) {
  vector zero_if_finite = {0};
  for (int64_t channel = 0; channel < channels; channel += LANES) {
    vector halfway[MR_WINOGRAD_TILE][SIDE];
    vector line[SIDE];
    vector transformed[MR_WINOGRAD_TILE];
    for (int x = 0; x < SIDE; x++) {
      MR_UNROLL for (int y = 0; y < SIDE; y++) {
        line[y] = mr_vector_load(tile + (y * SIDE + x) * position_stride + channel);
      }
      transform_output_line(line, transformed);
      MR_UNROLL for (int y = 0; y < MR_WINOGRAD_TILE; y++) halfway[y][x] = transformed[y];
    }
    for (int y = 0; y < MR_WINOGRAD_TILE; y++) {
      transform_output_line(halfway[y], transformed);
      MR_UNROLL for (int x = 0; x < MR_WINOGRAD_TILE; x++) {
        mr_vector_store(out_pixels[y * MR_WINOGRAD_TILE + x] + channel, transformed[x] / (24 * 24));
      }
      vector total = (transformed[0] + transformed[1]) + (transformed[2] + transformed[3]);
      zero_if_finite = add_multiple(zero_if_finite, 0, total);
    }
  }
  return mr_sum_lanes(zero_if_finite) == 0;
}
