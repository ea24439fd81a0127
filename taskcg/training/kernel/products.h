// Matrix products: the forms that their operands take, and tiles of them held in registers.
#pragma once
#include "lanes.h"

// An operand has two 16-bit numbers to a lane if the processor can multiply those, and one float
// otherwise. `pack` gives x[0] and x[stride] in that form, `part` gives one of them back, and
// `unpack` turns a sum of products into a float. Only whole numbers use `per_unit` and `unit`.
#if defined(MIXED) && defined(__AVX512BF16__)
constexpr int PACK = 2;
constexpr bool WHOLE = false;
typedef bits packed;
typedef uint32_t __attribute__((may_alias)) word;
template <class T> INLINE T halves(T a, T b) { return (a + 0x8000) >> 16 | ((b + 0x8000) & 0xffff0000); }
INLINE packed pack(const vec *x, long stride, vec) { return halves((bits)x[0], (bits)x[stride]); }
INLINE uint32_t pack(const float *x, long stride, float) {
  uint32_t a, b;
  std::memcpy(&a, x, 4), std::memcpy(&b, x + stride, 4);
  return halves(a, b);
}
INLINE vec part(packed x, int which, float) { return (vec)(which ? x & 0xffff0000 : x << 16); }
INLINE vec multiply_add(vec sum, bits a, bits b) {
  return (vec)_mm512_dpbf16_ps((__m512)sum, (__m512bh)a, (__m512bh)b);
}
INLINE vec unpack(vec sum, vec) { return sum; }
#elif defined(MIXED) && (defined(__AVX512BW__) || (defined(__AVX2__) && !defined(__AVX512F__)))
constexpr int PACK = 2;
constexpr bool WHOLE = true;
typedef bits packed;
typedef uint32_t __attribute__((may_alias)) word;
INLINE packed pack(const vec *x, long stride, vec per_unit) {
  const bits a = (bits)(x[0] * per_unit + ROUNDER), b = (bits)(x[stride] * per_unit + ROUNDER);
#ifdef __AVX512F__
  return (bits)_mm512_mask_blend_epi16(0xaaaaaaaa, (__m512i)a, (__m512i)(b << 16));
#else
  return (bits)_mm256_blend_epi16((__m256i)a, (__m256i)(b << 16), 0xaa);
#endif
}
INLINE uint32_t pack(const float *x, long stride, float per_unit) {
  const float a = x[0] * per_unit + ROUNDER, b = x[stride] * per_unit + ROUNDER;
  uint32_t low, high;
  std::memcpy(&low, &a, 4), std::memcpy(&high, &b, 4);
  return (low & 0xffff) | high << 16;
}
INLINE vec part(packed x, int which, float unit) {
  return __builtin_convertvector((integers)(which ? x : x << 16) >> 16, vec) * unit;
}
// Until `unpack`, the sum's bits are integers. Written with casts, GCC spills the sums to memory.
INLINE vec multiply_add(vec sum, bits a, bits b) {
#if defined(__AVX512VNNI__)
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVX512F__)
  asm("vpaddd %1, %0, %0" : "+v"(sum) : "v"(_mm512_madd_epi16((__m512i)a, (__m512i)b)));
#else
  asm("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16((__m256i)a, (__m256i)b)));
#endif
  return sum;
}
INLINE vec unpack(vec sum, vec unit) { return __builtin_convertvector((integers)sum, vec) * unit; }
#else
constexpr int PACK = 1;
constexpr bool WHOLE = false;
typedef vec packed;
typedef float word;
template <class T> INLINE T pack(const T *x, long, T) { return *x; }
INLINE vec part(packed x, int, float) { return x; }
INLINE vec unpack(vec sum, vec) { return sum; }
#endif
INLINE vec multiply_add(vec sum, vec a, vec b) { return sum + a * b; }

// As whole numbers, a vector is scaled to this length. Its entries then fit 16 bits, and its
// product with a vector up to twice as long fits 32 (Cauchy-Schwarz).
constexpr float LENGTH = 32000;

// What 1 stands for in a vector with this sum of squares. The floor covers squares that underflow.
INLINE vec unit_for(vec squares) { return root(squares + 1e-30f) * (1 / LENGTH); }

// out[j] += the sum of x[j] over its lanes, for the COLS vectors of a tile's row.
INLINE void add_totals(float *out, const vec *x) {
#ifdef __AVX512F__
  __m512 a = _mm512_unpacklo_ps(x[0], x[1]) + _mm512_unpackhi_ps(x[0], x[1]);
  __m512 b = _mm512_unpacklo_ps(x[2], x[3]) + _mm512_unpackhi_ps(x[2], x[3]);
  __m512 c = _mm512_shuffle_ps(a, b, 0x44) + _mm512_shuffle_ps(a, b, 0xee);
  c += _mm512_shuffle_f32x4(c, c, 0x4e);
  c += _mm512_shuffle_f32x4(c, c, 0xb1);
  _mm_storeu_ps(out, _mm_loadu_ps(out) + _mm512_castps512_ps128(c));
#elif defined(__AVX__)
  __m256 a = _mm256_unpacklo_ps(x[0], x[1]) + _mm256_unpackhi_ps(x[0], x[1]);
  __m128 b = _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1);
  b += _mm_movehl_ps(b, b);
  _mm_storel_pi((__m64 *)out, _mm_castsi128_ps(_mm_loadl_epi64((__m128i *)out)) + b);
#else
  for (int j = 0; j < COLS; j++) out[j] += total(x[j]);
#endif
}

// Keeps the compiler from loading an operand again for each of its products.
template <class T> INLINE T in_register(T x) {
#ifdef __SSE__
  asm("" : "+v"(x));
#endif
  return x;
}

// An R x C corner of a matrix product, held in registers.
template <int R, int C> struct Corner {
  int row, col;
  vec sum[R][C];
  INLINE Corner(int row, int col) : row(row), col(col) {
    UNROLL for (long i = 0; i < R; i++)
      UNROLL for (long j = 0; j < C; j++) sum[i][j] = vec{};
  }

  // sum[i][j] += a(row + i, k) * b(col + j, k), for k from `first` up to `last`.
  template <class A, class B> INLINE Corner &add(int first, int last, A a, B b) {
    for (long k = first; k < last; k++) {
      decltype(in_register(b(0, 0))) right[C];
      UNROLL for (long j = 0; j < C; j++) right[j] = in_register(b(col + j, k));
      UNROLL for (long i = 0; i < R; i++) {
        const auto left = in_register(a(row + i, k));
        UNROLL for (long j = 0; j < C; j++) sum[i][j] = multiply_add(sum[i][j], left, right[j]);
      }
    }
    return *this;
  }
  template <class Unit> INLINE Corner &unpacked(Unit unit) {
    UNROLL for (long i = 0; i < R; i++)
      UNROLL for (long j = 0; j < C; j++) sum[i][j] = unpack(sum[i][j], unit(row + i, col + j));
    return *this;
  }
  template <class Store> INLINE void into(Store store) {
    UNROLL for (long i = 0; i < R; i++)
      UNROLL for (long j = 0; j < C; j++) store(row + i, col + j, sum[i][j]);
  }
  INLINE void totals_into(float *matrix, long stride) {
    UNROLL for (int i = 0; i < R; i++) add_totals(matrix + (row + i) * stride + col, sum[i]);
  }
};
typedef Corner<ROWS, COLS> Tile;
// TALL numbers, each spread over all lanes, times two vectors. A strip streams little memory.
constexpr int TALL = 2 * COLS, BROAD = 2 * LANES;
typedef Corner<TALL, 2> Strip;

// Views of a row-major matrix, as operands and destinations of a Corner.
template <class T> INLINE auto rows_of(const T *x, long stride) {
  return [=](long i, long k) { return x[i * stride + k]; };
}
template <class T> INLINE auto columns_of(const T *x, long stride) {
  return [=](long i, long k) { return x[k * stride + i]; };
}
template <class View> INLINE auto in_every_lane(View view) {
  return [=](long i, long k) { return splat(view(i, k)); };
}
INLINE auto write_to(vec *x, long stride) {
  return [=](long i, long j, vec value) { x[i * stride + j] = value; };
}
INLINE auto add_to(vec *x, long stride) {
  return [=](long i, long j, vec value) { x[i * stride + j] += value; };
}
