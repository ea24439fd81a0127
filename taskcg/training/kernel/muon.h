// Muon's step for one matrix, as in fast_step.py, with the products of the linear layers.
#pragma once
#include "amx.h"

// Five Newton-Schulz rounds on a tall matrix X, [up to 4 * width][width]: X = aX + X (bG + cGG),
// where G is X^T X. Singular values stay below 1.21, which bounds the length of every row and
// column, so whole numbers need no unit of their own for each.
struct Muon {
  static constexpr float X_UNIT = 1.25f / LENGTH, GRAM_UNIT = 1.5f / LENGTH, MIX_UNIT = 2.9f / LENGTH;
  long width, vectors, stride;
  Array x, gram;
  Buffer<packed> down, across;
#ifdef AMX
  Buffer<packed> laid_out = Buffer<packed>(x.size());
#endif
  explicit Muon(int width)
      : width(width), vectors(round_up(width, BROAD) / LANES), stride(vectors * LANES),
        x(4 * width * vectors), gram(stride * vectors), down(x.size() + gram.size()), across(x.size()) {}

  void pack_down(const vec *from, long rows, float unit) {
    for (long k = 0; k < rows / PACK; k++)
      for (long v = 0; v < vectors; v++) down[k * vectors + v] = pack(from + k * PACK * vectors + v, vectors, splat(1 / unit));
  }

  // store(i, v, ...) gets row i of (left * what `down` holds), a vector of columns at a time.
  template <class Left, class Store> void multiply(long rows, long depth, Left left, float unit, Store store) {
#ifdef AMX
    lay_out(laid_out.data(), rows, depth, left);
    std::fill(&down[depth / PACK * vectors], &down[round_up(depth, BROAD) / PACK * vectors], packed{});
    for (int v = 0; v < vectors; v += 2)
      multiply_squares(laid_out.data(), rows, depth, &down[v], vectors, [=](long i, long j, vec value) { store(i, v + j, value); });
#else
    for (int v = 0; v < vectors; v += 2)
      for (int i = 0; i < rows; i += TALL)
        Strip(i, v).add(0, depth / PACK, in_every_lane(left), columns_of(down.data(), vectors))
            .unpacked([=](long, long) { return splat(unit); })
            .into(store);
#endif
  }

  void orthogonalise(long rows) {
    vec *x = this->x.data(), *gram = this->gram.data();
    const long vectors = this->vectors;
    const auto transposed = columns_of((const word *)down.data(), stride);
    word *__restrict pairs = (word *)across.data();
    for (int round = 0; round < 5; round++) {
      pack_down(x, rows, X_UNIT);
      multiply(width, rows, transposed, X_UNIT * X_UNIT, write_to(gram, vectors));
      pack_down(gram, width, GRAM_UNIT);
      multiply(width, width, transposed, GRAM_UNIT * GRAM_UNIT, [=](long i, long v, vec square) {
        gram[i * vectors + v] = -4.775f * gram[i * vectors + v] + 2.0315f * square;
      });
      pack_down(gram, width, MIX_UNIT);
      for (long i = 0, n = rows * stride / PACK; i < n; i++) pairs[i] = pack((const float *)x + i * PACK, 1, 1 / X_UNIT);
      multiply(rows, width, rows_of(pairs, stride / PACK), X_UNIT * MIX_UNIT, [=](long i, long v, vec mixed) {
        x[i * vectors + v] = 3.4445f * x[i * vectors + v] + mixed;
      });
    }
  }

  // The matrix is [outputs][inputs]. A wide one is turned on its side.
  template <bool WIDE>
  void step(float *__restrict weight, const float *grad, float *__restrict mean, long rows, float momentum, float keep, float rate) {
    float *__restrict tall = (float *)x.data();
    const long outputs = WIDE ? width : rows, inputs = WIDE ? rows : width, stride = this->stride;
    auto at = [=](long o, long i) -> float & { return tall[WIDE ? i * stride + o : o * stride + i]; };
    for (long n = 0; n < rows * width; n++) mean[n] += (1 - momentum) * (grad[n] - mean[n]);
    for (long o = 0, n = 0; o < outputs; o++)
      for (long i = 0; i < inputs; i++, n++) at(o, i) = grad[n] + momentum * (mean[n] - grad[n]);  // Nesterov
    vec squares = {};
    for (long n = 0; n < rows * vectors; n++) squares += x[n] * x[n];
    const float per = 1 / std::max(std::sqrt(total(squares)), 1e-7f);
    for (long n = 0; n < rows * vectors; n++) x[n] *= per;
    orthogonalise(rows);
    for (long o = 0, n = 0; o < outputs; o++)
      for (long i = 0; i < inputs; i++, n++) weight[n] = keep * weight[n] - rate * at(o, i);
  }
};
