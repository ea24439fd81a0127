// Vector arithmetic in which each lane belongs to a different example of the batch.
// Code written on `vec` therefore reads as if it handled one example, at any model size.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>
#ifdef __SSE__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
constexpr int LANES = 16, COLS = 4;
#elif defined(__AVX__)  // 16 registers cannot hold a 4 x 4 tile and its operands
constexpr int LANES = 8, COLS = 2;
#elif defined(__SSE__)
constexpr int LANES = 4, COLS = 2;
#else
constexpr int LANES = 4, COLS = 4;
#endif
constexpr int ROWS = 4;
constexpr float ROUNDER = 12582912.f;  // 1.5 * 2^23: adding it leaves the nearest integer in the low bits

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 4")
typedef float vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));

INLINE int round_up(int n) { return (n + ROWS - 1) / ROWS * ROWS; }
INLINE vec splat(float x) { return x - vec{}; }
INLINE bits splat(uint32_t x) { return x - bits{}; }
#ifdef __AVX512F__
INLINE vec larger(vec a, vec b) { return _mm512_max_ps(b, a); }
#else
INLINE vec larger(vec a, vec b) { return a < b ? b : a; }
#endif
INLINE vec multiply_add(vec sum, vec a, vec b) { return sum + a * b; }

INLINE vec root(vec x) {
#if defined(__AVX512F__)
  return _mm512_sqrt_ps(x);
#elif defined(__AVX__)
  return _mm256_sqrt_ps(x);
#endif
  for (int lane = 0; lane < LANES; lane++) x[lane] = std::sqrt(x[lane]);
  return x;
}

INLINE float total(vec x) {
  float sum = 0;
  for (int lane = 0; lane < LANES; lane++) sum += x[lane];
  return sum;
}

// The operands of the linear layers: two 16-bit numbers to a lane if the processor can multiply
// those, and one float otherwise. `pack` gives x[0] and x[stride] in that form, and `unpack`
// turns a sum of their products into a float. Only whole numbers use `per_unit` and `unit`.
#if defined(MIXED) && defined(__AVX512BF16__)
constexpr int PACK = 2;
constexpr bool WHOLE = false;
typedef bits packed;
typedef uint32_t word;
template <class T> INLINE T halves(T a, T b) { return (a + 0x8000) >> 16 | ((b + 0x8000) & 0xffff0000); }
INLINE packed pack(const vec *x, int stride, vec) { return halves((bits)x[0], (bits)x[stride]); }
INLINE word pack(const float *x, int stride, float) {
  word a, b;
  std::memcpy(&a, x, 4), std::memcpy(&b, x + stride, 4);
  return halves(a, b);
}
INLINE vec multiply_add(vec sum, bits a, bits b) {
  return (vec)_mm512_dpbf16_ps((__m512)sum, (__m512bh)a, (__m512bh)b);
}
INLINE vec unpack(vec sum, vec) { return sum; }
#elif defined(MIXED) && (defined(__AVX512BW__) || defined(__AVX2__) && !defined(__AVX512F__))
constexpr int PACK = 2;
constexpr bool WHOLE = true;
typedef bits packed;
typedef uint32_t word;
INLINE packed pack(const vec *x, int stride, vec per_unit) {
  const bits a = (bits)(x[0] * per_unit + ROUNDER), b = (bits)(x[stride] * per_unit + ROUNDER);
#ifdef __AVX512F__
  return (bits)_mm512_mask_blend_epi16(0xaaaaaaaa, (__m512i)a, (__m512i)(b << 16));
#else
  return (bits)_mm256_blend_epi16((__m256i)a, (__m256i)(b << 16), 0xaa);
#endif
}
INLINE word pack(const float *x, int stride, float per_unit) {
  const float a = x[0] * per_unit + ROUNDER, b = x[stride] * per_unit + ROUNDER;
  word low, high;
  std::memcpy(&low, &a, 4), std::memcpy(&high, &b, 4);
  return (low & 0xffff) | high << 16;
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
typedef int32_t integers __attribute__((vector_size(4 * LANES)));
INLINE vec unpack(vec sum, vec unit) { return __builtin_convertvector((integers)sum, vec) * unit; }
#else
constexpr int PACK = 1;
constexpr bool WHOLE = false;
typedef vec packed;
typedef float word;
template <class T> INLINE T pack(const T *x, int, T) { return *x; }
INLINE vec unpack(vec sum, vec) { return sum; }
#endif

// As whole numbers, a vector is scaled to this length. Its entries then fit 16 bits, and its
// product with a vector up to twice as long fits 32 (Cauchy-Schwarz).
constexpr float LENGTH = 32000;

// What 1 stands for in each of the vectors x(0, ...) to x(count - 1, ...), and its inverse.
template <class View> INLINE void choose_units(View x, int count, int depth, vec *unit, vec *per_unit) {
  if (!WHOLE) return;
  for (int i = 0; i < count; i += ROWS) {
    vec squares[ROWS] = {};
    for (int k = 0; k < depth; k++)
      UNROLL for (int j = 0; j < ROWS; j++) squares[j] += x(i + j, k) * x(i + j, k);
    UNROLL for (int j = 0; j < ROWS; j++) {
      unit[i + j] = root(squares[j] + 1e-30f) * (1 / LENGTH);  // the floor covers squares that underflow
      per_unit[i + j] = 1.f / unit[i + j];
    }
  }
}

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

// A ROWS x COLS corner of a matrix product, held in registers.
struct Tile {
  int row, col;
  vec sum[ROWS][COLS] = {};

  // sum[i][j] += a(row + i, k) * b(col + j, k), for k from `first` up to `last`.
  template <class A, class B> INLINE Tile &add(int first, int last, A a, B b) {
    for (long k = first; k < last; k++) {
      decltype(in_register(b(0, 0))) right[COLS];
      UNROLL for (long j = 0; j < COLS; j++) right[j] = in_register(b(col + j, k));
      UNROLL for (long i = 0; i < ROWS; i++) {
        const auto left = in_register(a(row + i, k));
        UNROLL for (long j = 0; j < COLS; j++) sum[i][j] = multiply_add(sum[i][j], left, right[j]);
      }
    }
    return *this;
  }
  template <class Unit> INLINE Tile &unpacked(Unit unit) {
    UNROLL for (long i = 0; i < ROWS; i++)
      UNROLL for (long j = 0; j < COLS; j++) sum[i][j] = unpack(sum[i][j], unit(row + i, col + j));
    return *this;
  }
  template <class Store> INLINE void into(Store store) {
    UNROLL for (long i = 0; i < ROWS; i++)
      UNROLL for (long j = 0; j < COLS; j++) store(row + i, col + j, sum[i][j]);
  }
  INLINE void totals_into(float *matrix, long stride) {
    UNROLL for (int i = 0; i < ROWS; i++) add_totals(matrix + (row + i) * stride + col, sum[i]);
  }
};

// Views of a row-major matrix, as operands and destinations of a Tile.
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

// e^x for x <= 0, as 2^n * 2^f with a Taylor polynomial for |f| <= 1/2.
INLINE vec exponential(vec x) {
  x = larger(x, splat(-80.f)) * 1.44269504f;
  vec n = x + ROUNDER, f = x - (n - ROUNDER);
  vec p = ((1.5403530e-4f * f + 1.3333558e-3f) * f + 9.6181291e-3f) * f + 5.5504109e-2f;
  p = ((p * f + 0.24022651f) * f + 0.69314718f) * f + 1.f;
  return p * (vec)(((bits)n + 127) << 23);
}

// GELU and its slope, with erf from Abramowitz and Stegun, formula 7.1.26.
INLINE void gelu(vec x, vec &value, vec &slope) {
  vec t = 1.f / (1.f + 0.23164189f * (vec)((bits)x & 0x7fffffff)), bell = exponential(-0.5f * x * x);
  vec p = (((0.53070271f * t - 0.72657601f) * t + 0.71070687f) * t - 0.14224837f) * t + 0.12741480f;
  vec tail = p * t * bell, below = x < 0.f ? tail : 1.f - tail;
  value = x * below;
  slope = below + 0.39894228f * x * bell;
}

// In place, over x[0] ... x[n - 1].
INLINE void softmax(vec *x, int n) {
  vec top = x[0], sum = {};
  for (int i = 1; i < n; i++) top = larger(top, x[i]);
  for (int i = 0; i < n; i++) sum += x[i] = exponential(x[i] - top);
  sum = 1.f / sum;
  for (int i = 0; i < n; i++) x[i] *= sum;
}
