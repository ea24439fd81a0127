// The layers of model.py, each with its forward and its backward pass.
// Activations are [token][feature] arrays of `vec`, and token counts are multiples of ROWS.
#include "amx.h"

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

// Layers that treat each token alone take this many at once, to stay in the level-2 cache.
constexpr int CHUNK = LANES == 16 ? 16 : 24;

// A chunk's activations as one operand of a weight's gradient, which sums over tokens and lanes.
// They are packed by pairs of tokens, as [pair][feature], and each feature has its own unit.
struct Columns {
  packed *words;
  vec *units;
  static int stride(int features) { return round_up(features, BROAD) + 1; }  // odd, to spread over the cache
  static int area(int features) { return CHUNK / PACK * stride(features); }

  void fill(const vec *x, int n, long features) const {
    for (long first = 0; first < features; first += LANES) {
      const int count = std::min<int>(LANES, features - first);
      vec per = {};
      if (WHOLE) {
        vec squares[LANES] = {}, sums = {};
        for (int i = 0; i < count; i += ROWS)
          for (int t = 0; t < n; t++)
            UNROLL for (int j = 0; j < ROWS; j++)
              squares[i + j] += x[t * features + first + i + j] * x[t * features + first + i + j];
        transpose(squares);
        UNROLL for (int i = 0; i < LANES; i++) sums += squares[i];
        per = 1.f / (units[first / LANES] = unit_for(sums));
      }
      const float *pers = (const float *)&per;
      for (int k = 0; k < n / PACK; k++)
        for (int i = 0; i < count; i++)
          words[k * stride(features) + first + i] = pack(x + k * PACK * features + first + i, features, splat(pers[i]));
    }
  }
};

// Room for `count` chunks of Columns.
struct Shelf {
  int area, vectors;
  Buffer<packed> words;
  Array units;
  Shelf(int count, int features)
      : area(Columns::area(features)), vectors(round_up(features, BROAD) / LANES), words(count * area),
        units(count * vectors) {}
  Columns operator[](int i) { return {&words[i * area], &units[i * vectors]}; }
};

// What a Linear works in, for up to `most` inputs or outputs.
struct Operands {
  Shelf columns;
  Buffer<packed> panel;
  explicit Operands(int most) : columns(2, most), panel(std::max(2 * round_up(most, BROAD), CHUNK * BROAD)) {}
};

// y = W (gain * x). Outputs past `rows` are padding, and zero.
struct Linear {
  int rows, out, in;
  Parameter weight, gain;
  Buffer<float> scaled;
  Buffer<packed> by_row, by_column;  // `scaled` and its transpose, as [strip][pair][TALL] words, or laid out for AMX
  float weight_unit = 1;
  // The gradient of `scaled` as [wider side][narrower side], since only the latter gets transposed.
  int wide, narrow, vectors;
  Array dscaled;
  Linear(int rows, int in, Parameter weight, Parameter gain = {})
      : rows(rows), out(round_up(rows, TALL)), in(in), weight(weight), gain(gain), scaled(out * in),
        by_row(round_up(out, BROAD) * round_up(in, BROAD) / PACK / LANES), by_column(by_row), wide(std::max(in, out)),
        narrow(std::min(in, out)), vectors(round_up(narrow, BROAD) / LANES),
        dscaled(round_up(wide, BROAD) * vectors) {}

  // Compares bits, which vectorises and lets a NaN through.
  float largest() const {
    uint32_t top = 0, each;
    for (float value : scaled) std::memcpy(&each, &value, 4), top = std::max(top, each & 0x7fffffff);
    return ((vec)splat(top))[0];
  }

  void begin_batch(bool changed) {
    std::fill(dscaled.begin(), dscaled.end(), vec{});
    if (!changed) return;  // the weights are packed already, for an earlier part of this step's batch
    const long out = this->out, in = this->in;
    const float *value = weight.value, *gains = gain.value;
    float *scaled = this->scaled.data();
    for (long o = 0; o < rows; o++)
      for (long i = 0; i < in; i++) scaled[o * in + i] = value[o * in + i] * (gains ? gains[i] : 1);
#ifdef AMX
    lay_out(by_row.data(), out, in, [=](long o, long k) { return pack(&scaled[o * in + k * PACK], 1, 1); });
    lay_out(by_column.data(), in, out, [=](long i, long k) { return pack(&scaled[k * PACK * in + i], in, 1); });
#else
    word *__restrict across = (word *)by_row.data(), *__restrict down = (word *)by_column.data();
    if (WHOLE) weight_unit = (largest() + 1e-30f) * std::sqrt(float(wide)) / (2 * LENGTH);
    const float per = 1 / weight_unit;
    for (long o = 0; o < out; o += TALL)
      for (long i = 0; i < in; i += PACK)
        for (long j = 0; j < TALL; j++) *across++ = pack(&scaled[(o + j) * in + i], 1, per);
    for (long i = 0; i < in; i += TALL)
      for (long o = 0; o < out; o += PACK)
        for (long j = 0; j < TALL; j++) *down++ = pack(&scaled[o * in + i + j], in, per);
#endif
  }

  void end_batch() {
    const long stride = vectors * LANES, in = this->in, rows = this->rows;
    const float *__restrict value = weight.value, *__restrict gains = gain.value;
    float *__restrict grad = weight.grad, *__restrict dgain = gain.grad;
    auto add_row = [=](long o, const float *__restrict d, auto step) {
      if (!gains) {
        for (long i = 0; i < in; i++) grad[o * in + i] += d[i * step];
        return;
      }
      for (long i = 0; i < in; i++) grad[o * in + i] += d[i * step] * gains[i];
      for (long i = 0; i < in; i++) dgain[i] += d[i * step] * value[o * in + i];
    };
    const float *d = (const float *)dscaled.data();
    for (long o = 0; o < rows; o++)  // a step that is known to be 1 lets the loops vectorise
      in > out ? add_row(o, d + o, stride) : add_row(o, d + o * stride, std::integral_constant<long, 1>());
  }

  // Two tokens at a time. Their features are packed by pairs, each token's in a unit of its own.
  template <class Store>
  void multiply(const vec *x, int n, long in, int out, const Buffer<packed> &matrix, packed *panel, Store store) {
    for (int t = 0; t < n; t += 2, x += 2 * in) {
      vec squares[2][ROWS] = {}, units[2], per[2];
      for (long k = 0; WHOLE && k < in; k += ROWS)
        UNROLL for (int i = 0; i < 2; i++)
          UNROLL for (int j = 0; j < ROWS; j++) squares[i][j] += x[i * in + k + j] * x[i * in + k + j];
      UNROLL for (int i = 0; i < 2; i++) {
        const vec unit = unit_for(squares[i][0] + squares[i][1] + squares[i][2] + squares[i][3]);
        per[i] = 1.f / unit, units[i] = weight_unit * unit;
      }
      for (long k = 0; k < in / PACK; k++)
        UNROLL for (int i = 0; i < 2; i++) panel[k * 2 + i] = pack(x + i * in + k * PACK, 1, per[i]);
#ifdef AMX
      std::fill(panel + in, panel + round_up(in, BROAD), packed{});
      multiply_squares(matrix.data(), out, in, panel, 2, [=](long o, long i, vec value) { store(t + i, o, value); });
#else
      for (long o = 0; o < out / TALL; o++) {
        const word *strip = (const word *)matrix.data() + o * TALL * (in / PACK);
        Strip(0, 0).add(0, in / PACK, in_every_lane(columns_of(strip, TALL)), columns_of(panel, 2))
            .unpacked([&](long, long i) { return units[i]; })
            .into([=](long j, long i, vec value) { store(t + i, o * TALL + j, value); });
      }
#endif
    }
  }

  template <class Store> void forward(const vec *x, int n, Operands &room, Store store) {
    multiply(x, n, in, out, by_row, room.panel.data(), store);
  }

  // dscaled += a^T b, a strip at a time. Transposing b spares a sum over lanes for every weight.
  void add_gradient(Columns a, Columns b, int pairs, packed *panel) {
    const long a_stride = Columns::stride(wide), b_stride = Columns::stride(narrow);
    for (int v = 0; v < vectors; v += 2) {
      for (int k = 0; k < 2 * pairs; k++) {
        packed square[LANES];
        UNROLL for (int i = 0; i < LANES; i++) square[i] = b.words[k / 2 * b_stride + (v + k % 2) * LANES + i];
        transpose(square);
        UNROLL for (int i = 0; i < LANES; i++) panel[(k / 2 * LANES + i) * 2 + k % 2] = square[i];
      }
#ifdef AMX
      for (int row = 0; row < wide; row += BROAD) {
        Square square(&dscaled[row * vectors + v], vectors);
        for (int k = 0; k < pairs; k++) square.add(a.words + k * a_stride + row, panel + k * BROAD, 2);
        square.save(&dscaled[row * vectors + v], vectors);
      }
#else
      const float *a_units = (const float *)a.units;
      for (int row = 0; row < wide; row += TALL) {
        Strip strip(row, 0);
        for (int k = 0; k < pairs; k++)
          strip.add(0, LANES, in_every_lane(rows_of((const word *)(a.words + k * a_stride), LANES)),
                    columns_of(panel + k * BROAD, 2));
        strip.unpacked([=](long i, long j) { return a_units[i] * b.units[v + j]; })
            .into(add_to(&dscaled[v], vectors));
      }
#endif
    }
  }

  template <class Store> void backward(Columns x, const vec *dy, int n, Operands &room, Store store) {
    const Columns dys = room.columns[1];
    dys.fill(dy, n, out);
    add_gradient(in > out ? x : dys, in > out ? dys : x, n / PACK, room.panel.data());
    multiply(dy, n, out, in, by_column, room.panel.data(), store);
  }

  template <class Store> void backward(const vec *x, const vec *dy, int n, Operands &room, Store store) {
    room.columns[0].fill(x, n, in);
    backward(room.columns[0], dy, n, room, store);
  }
};

// One head of causal attention. Its q, k, v and dy are [token][size] arrays, with q already
// scaled. `relative` is [distance][size], or null. A [token][token] array has ROWS zeros before
// each row, which tiles on the diagonal read and write past. Queries before `start` are skipped.
struct Head {
  static constexpr int BAND = 24;  // queries whose score gradients are held at once, in the cache
  int start, tokens, size, stride;
  Array weights;
  static int area(int tokens) { return tokens * (tokens + ROWS + 1) + ROWS; }
  Head(int start, int tokens, int size)
      : start(start), tokens(tokens), size(size), stride(tokens + ROWS + 1), weights(area(tokens)) {}

  void forward(const vec *q, const vec *k, const vec *v, const float *relative, vec *y, int width) {
    const long size = this->size, stride = this->stride;
    vec *p = &weights[ROWS];
    for (int t = start; t < tokens; t += ROWS) {
      const int seen = t + ROWS;
      for (int s = 0; s < seen; s += COLS)
        Tile(t, s).add(0, size, rows_of(q, size), rows_of(k, size)).into(write_to(p, stride));
      for (int r = 0; relative && r < seen; r += COLS)
        Tile(t, r).add(0, size, rows_of(q, size), in_every_lane(rows_of(relative, size)))
            .into([=](long i, long distance, vec value) { p[i * stride + i - distance] += value; });
      for (int i = t; i < seen; i++) {
        softmax(p + i * stride, i + 1);
        std::fill(p + i * stride + i + 1, p + i * stride + seen, vec{});
        std::fill(p + i * stride - ROWS, p + i * stride, vec{});
      }
      for (int c = 0; c < size; c += COLS)
        Tile(t, c).add(0, seen, rows_of(p, stride), columns_of(v, size)).into(write_to(y, width));
    }
  }

  // Writes dq, dk and dv into the three thirds of `dqkv`, a [token][3 * width] array.
  void backward(const vec *q, const vec *k, const vec *v, const float *relative, float *drelative,
                const vec *y, const vec *dy, vec *dscores, vec *dqkv, int width) {
    const long size = this->size, stride = this->stride;
    const float scale = 1 / std::sqrt(float(size));
    const vec *p = &weights[ROWS];
    for (int t = 0; t < start; t++)
      for (int third : {0, 1, 2}) std::fill_n(dqkv + (t * 3 + third) * width, size, vec{});
    for (int first = start; first < tokens; first += BAND) {
      const int last = std::min(tokens, first + BAND);
      auto ds = [=](long t, long s) -> vec & { return dscores[(t - first) * stride + s + ROWS]; };
      for (int t = first; t < last; t += ROWS) {
        const int seen = t + ROWS;
        vec mean[ROWS] = {};  // of the weights' gradients, under the weights: it equals dy . y
        for (int c = 0; c < size; c++)
          UNROLL for (int i = 0; i < ROWS; i++) mean[i] += dy[(t + i) * size + c] * y[(t + i) * width + c];
        for (int s = 0; s < seen; s += COLS)
          Tile(t, s).add(0, size, rows_of(dy, size), rows_of(v, size))
              .into([&](long i, long j, vec value) { ds(i, j) = p[i * stride + j] * (value - mean[i - t]); });
        for (int c = 0; c < size; c += COLS)
          Tile(t, c).add(0, seen, ds, columns_of(k, size))
              .add(0, relative ? seen : 0, [=](long i, long distance) { return ds(i, i - distance); },
                   in_every_lane(columns_of(relative, size)))
              .into([=](long i, long j, vec value) { dqkv[i * 3 * width + j] = value * scale; });
      }
      for (int t = first; t < last; t++)
        for (int third : {1, 2}) std::fill_n(dqkv + (t * 3 + third) * width, size, vec{});
      for (int s = 0; s < last; s += ROWS) {
        const int from = std::max(s, first);
        for (int c = 0; c < size; c += COLS) {
          Tile(s, c).add(from, last, columns_of(p, stride), columns_of(dy, size))
              .into(add_to(dqkv + 2 * width, 3 * width));
          Tile(s, c).add(from, last, [=](long j, long t) { return ds(t, j); }, columns_of(q, size))
              .into(add_to(dqkv + width, 3 * width));
          if (relative)
            Tile(s, c).add(from, last, [=](long distance, long t) { return ds(t, t - distance); }, columns_of(q, size))
                .totals_into(drelative, size);
        }
      }
    }
  }
};
