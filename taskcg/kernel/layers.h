// The layers of model.py, each with its forward and its backward pass.
// Activations are [token][feature] arrays of `vec`, and token counts are multiples of ROWS.
#include "lanes.h"

typedef std::vector<vec> Array;

struct Parameter {
  const float *value = nullptr;
  float *grad = nullptr;
};

// LayerNorm without its gain, which the next Linear folds into its matrix.
struct Norm {
  int width;
  Array y, scale;
  Norm(int tokens, int width) : width(width), y(tokens * width), scale(tokens) {}

  const vec *forward(const vec *stream, int first, int n) {
    for (int t = first; t < first + n; t++) {
      const vec *x = stream + t * width;
      vec mean = {}, variance = {};
      for (int i = 0; i < width; i++) mean += x[i];
      mean /= float(width);
      for (int i = 0; i < width; i++) variance += (x[i] - mean) * (x[i] - mean);
      const vec s = scale[t] = 1.f / root(variance / float(width) + 1e-5f);
      for (int i = 0; i < width; i++) y[t * width + i] = (x[i] - mean) * s;
    }
    return &y[first * width];
  }

  void backward(const vec *dy, vec *dstream, int first, int n) {
    for (int t = first; t < first + n; t++, dy += width) {
      const vec *out = &y[t * width];
      vec mean = {}, along = {}, s = scale[t];
      for (int i = 0; i < width; i++) mean += dy[i], along += dy[i] * out[i];
      mean /= float(width), along /= float(width);
      for (int i = 0; i < width; i++) dstream[t * width + i] += (dy[i] - mean - out[i] * along) * s;
    }
  }
};

// y = W (gain * x). Outputs past `rows` are padding, and zero.
struct Linear {
  int rows, out, in;
  Parameter weight, gain;
  std::vector<float> scaled, dscaled;
  std::vector<word> by_row, by_column;
  float weight_unit = 1;
  Array unit, per_unit;
  Linear(int rows, int in, Parameter weight, Parameter gain = {})
      : rows(rows), out(round_up(rows)), in(in), weight(weight), gain(gain), scaled(out * in),
        dscaled(out * in), by_row(out * in / PACK), by_column(out * in / PACK),
        unit(in + out), per_unit(in + out) {}

  // Compares bits, which vectorises and lets a NaN through.
  float largest() const {
    uint32_t top = 0, each;
    for (float value : scaled) std::memcpy(&each, &value, 4), top = std::max(top, each & 0x7fffffff);
    return ((vec)splat(top))[0];
  }

  void begin_batch() {
    const long out = this->out, in = this->in;
    for (long o = 0; o < rows; o++)
      for (long i = 0; i < in; i++) scaled[o * in + i] = weight.value[o * in + i] * (gain.value ? gain.value[i] : 1);
    if (WHOLE) weight_unit = (largest() + 1e-30f) * std::sqrt(float(std::max(in, out))) / (2 * LENGTH);
    const float per = 1 / weight_unit;
    for (long i = 0; i < out * in / PACK; i++) by_row[i] = pack(&scaled[i * PACK], 1, per);
    for (long o = 0; o < out / PACK; o++)
      for (long i = 0; i < in; i++) by_column[o * in + i] = pack(&scaled[o * PACK * in + i], in, per);
    std::fill(dscaled.begin(), dscaled.end(), 0.f);
  }

  void end_batch() {
    for (long o = 0; o < rows; o++) {
      const float *d = &dscaled[o * in];
      for (long i = 0; i < in; i++) weight.grad[o * in + i] += d[i] * (gain.value ? gain.value[i] : 1);
      if (gain.value)
        for (long i = 0; i < in; i++) gain.grad[i] += d[i] * weight.value[o * in + i];
    }
  }

  template <class Matrix, class Store>
  void multiply(const vec *x, int n, int in, int out, Matrix matrix, packed *scratch, Store store) {
    for (int t = 0; t < n; t += ROWS) {
      vec units[ROWS] = {}, per[ROWS] = {};
      choose_units(rows_of(x + t * in, in), ROWS, in, units, per);
      for (vec &each : units) each *= weight_unit;
      for (int k = 0; k < in / PACK; k++)
        UNROLL for (int i = 0; i < ROWS; i++) scratch[k * ROWS + i] = pack(x + (t + i) * in + k * PACK, 1, per[i]);
      for (int o = 0; o < out; o += COLS)
        Tile{0, o}.add(0, in / PACK, columns_of(scratch, ROWS), in_every_lane(matrix))
            .unpacked([&](long i, long) { return units[i]; })
            .into([=](long i, long j, vec value) { store(t + i, j, value); });
    }
  }

  template <class Store> void forward(const vec *x, int n, packed *scratch, Store store) {
    multiply(x, n, in, out, rows_of(by_row.data(), in / PACK), scratch, store);
  }

  template <class Store> void backward(const vec *x, const vec *dy, int n, packed *scratch, Store store) {
    const int in = this->in, out = this->out;
    const int depth = n / PACK, stride = depth | 1;  // an odd stride spreads over the cache's sets
    packed *xs = scratch, *dys = scratch + in * stride;
    vec *units = unit.data(), *per = per_unit.data();
    choose_units(columns_of(x, in), in, n, units, per);
    choose_units(columns_of(dy, out), out, n, units + in, per + in);
    for (int k = 0; k < depth; k++) {
      for (int i = 0; i < in; i++) xs[i * stride + k] = pack(x + k * PACK * in + i, in, per[i]);
      for (int o = 0; o < out; o++) dys[o * stride + k] = pack(dy + k * PACK * out + o, out, per[in + o]);
    }
    for (int o = 0; o < out; o += ROWS)
      for (int i = 0; i < in; i += COLS)
        Tile{o, i}.add(0, depth, rows_of(dys, stride), rows_of(xs, stride))
            .unpacked([&](long row, long column) { return units[in + row] * units[column]; })
            .totals_into(dscaled.data(), in);
    multiply(dy, n, out, in, columns_of(by_column.data(), in), scratch, store);
  }
};

// One head of causal attention. Its q, k, v and dy are [token][size] arrays, with q already
// scaled. `relative` is [distance][size], or null. A [token][token] array has ROWS zeros before
// each row, which tiles on the diagonal read and write past.
struct Head {
  static constexpr int BAND = 24;  // queries whose score gradients are held at once, in the cache
  int tokens, size, stride;
  Array weights;
  static int area(int tokens) { return tokens * (tokens + ROWS + 1) + ROWS; }
  Head(int tokens, int size) : tokens(tokens), size(size), stride(tokens + ROWS + 1), weights(area(tokens)) {}

  void forward(const vec *q, const vec *k, const vec *v, const float *relative, vec *y, int width) {
    const long size = this->size, stride = this->stride;
    vec *p = &weights[ROWS];
    for (int t = 0; t < tokens; t += ROWS) {
      const int seen = t + ROWS;
      for (int s = 0; s < seen; s += COLS)
        Tile{t, s}.add(0, size, rows_of(q, size), rows_of(k, size)).into(write_to(p, stride));
      for (int r = 0; relative && r < seen; r += COLS)
        Tile{t, r}.add(0, size, rows_of(q, size), in_every_lane(rows_of(relative, size)))
            .into([=](long i, long distance, vec value) { p[i * stride + i - distance] += value; });
      for (int i = t; i < seen; i++) {
        softmax(p + i * stride, i + 1);
        std::fill(p + i * stride + i + 1, p + i * stride + seen, vec{});
        std::fill(p + i * stride - ROWS, p + i * stride, vec{});
      }
      for (int c = 0; c < size; c += COLS)
        Tile{t, c}.add(0, seen, rows_of(p, stride), columns_of(v, size)).into(write_to(y, width));
    }
  }

  // Writes dq, dk and dv into the three thirds of `dqkv`, a [token][3 * width] array.
  void backward(const vec *q, const vec *k, const vec *v, const float *relative, float *drelative,
                const vec *y, const vec *dy, vec *dscores, vec *dqkv, int width) {
    const long size = this->size, stride = this->stride;
    const float scale = 1 / std::sqrt(float(size));
    const vec *p = &weights[ROWS];
    for (int first = 0; first < tokens; first += BAND) {
      const int last = std::min(tokens, first + BAND);
      auto ds = [=](long t, long s) -> vec & { return dscores[(t - first) * stride + s + ROWS]; };
      for (int t = first; t < last; t += ROWS) {
        const int seen = t + ROWS;
        vec mean[ROWS] = {};  // of the weights' gradients, under the weights: it equals dy . y
        for (int c = 0; c < size; c++)
          UNROLL for (int i = 0; i < ROWS; i++) mean[i] += dy[(t + i) * size + c] * y[(t + i) * width + c];
        for (int s = 0; s < seen; s += COLS)
          Tile{t, s}.add(0, size, rows_of(dy, size), rows_of(v, size))
              .into([&](long i, long j, vec value) { ds(i, j) = p[i * stride + j] * (value - mean[i - t]); });
        for (int c = 0; c < size; c += COLS)
          Tile{t, c}.add(0, seen, ds, columns_of(k, size))
              .add(0, relative ? seen : 0, [=](long i, long distance) { return ds(i, i - distance); },
                   in_every_lane(columns_of(relative, size)))
              .into([=](long i, long j, vec value) { dqkv[i * 3 * width + j] = value * scale; });
      }
      for (int t = first; t < last; t++)
        for (int third : {1, 2}) std::fill_n(dqkv + (t * 3 + third) * width, size, vec{});
      for (int s = 0; s < last; s += ROWS) {
        const int from = std::max(s, first);
        for (int c = 0; c < size; c += COLS) {
          Tile{s, c}.add(from, last, columns_of(p, stride), columns_of(dy, size))
              .into(add_to(dqkv + 2 * width, 3 * width));
          Tile{s, c}.add(from, last, [=](long j, long t) { return ds(t, j); }, columns_of(q, size))
              .into(add_to(dqkv + width, 3 * width));
          if (relative)
            Tile{s, c}.add(from, last, [=](long distance, long t) { return ds(t, t - distance); }, columns_of(q, size))
                .totals_into(drelative, size);
        }
      }
    }
  }
};
