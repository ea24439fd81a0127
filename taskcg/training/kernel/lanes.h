// Vector arithmetic in which each lane belongs to a different example of the batch.
// Code written on `vec` therefore reads as if it handled one example, at any model size.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>
#include <vector>
#ifdef __SSE__
#include <immintrin.h>
#endif
#ifdef __linux__
#include <sys/mman.h>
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
#define UNROLL _Pragma("GCC unroll 16")
typedef float vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef int32_t integers __attribute__((vector_size(4 * LANES)));

// Large arrays ask for huge pages: with small ones, looking up addresses takes a tenth of the time.
template <class T> struct Pages {
  typedef T value_type;
  static constexpr size_t HUGE_PAGE = 2 << 20;
  Pages() = default;
  template <class U> Pages(Pages<U>) {}
  static size_t grain(size_t n) { return n * sizeof(T) < HUGE_PAGE / 8 ? 64 : HUGE_PAGE; }
  T *allocate(size_t n) {
    const size_t bytes = (n * sizeof(T) + grain(n) - 1) / grain(n) * grain(n);
    void *memory = operator new(bytes, std::align_val_t(grain(n)));
#ifdef MADV_HUGEPAGE
    if (grain(n) == HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return static_cast<T *>(memory);
  }
  void deallocate(T *memory, size_t n) { operator delete(memory, std::align_val_t(grain(n))); }
  bool operator==(Pages) const { return true; }
  bool operator!=(Pages) const { return false; }
};
template <class T> using Buffer = std::vector<T, Pages<T>>;
typedef Buffer<vec> Array;

INLINE int round_up(int n, int step = ROWS) { return (n + step - 1) / step * step; }
INLINE vec splat(float x) { return x - vec{}; }
INLINE bits splat(uint32_t x) { return x - bits{}; }
#if defined(__AVX512F__)
INLINE vec larger(vec a, vec b) { return _mm512_max_ps(b, a); }
INLINE vec root(vec x) { return _mm512_sqrt_ps(x); }
#elif defined(__AVX__)
INLINE vec larger(vec a, vec b) { return _mm256_max_ps(b, a); }
INLINE vec root(vec x) { return _mm256_sqrt_ps(x); }
#else
INLINE vec larger(vec a, vec b) { return a < b ? b : a; }
INLINE vec root(vec x) {
  for (int lane = 0; lane < LANES; lane++) x[lane] = std::sqrt(x[lane]);
  return x;
}
#endif

INLINE float total(vec x) {
  float sum = 0;
  for (int lane = 0; lane < LANES; lane++) sum += x[lane];
  return sum;
}

// a[FROM], b[FROM], a[FROM + 1], b[FROM + 1], ...
template <int FROM, class V, int... I> INLINE V zip(V a, V b, std::integer_sequence<int, I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (FROM + I / 2 + I % 2 * LANES)...);
#else
  return __builtin_shuffle(a, b, integers{(FROM + I / 2 + I % 2 * LANES)...});
#endif
}

// In place, for a square of LANES vectors: log2(LANES) perfect shuffles.
template <class V> INLINE void transpose(V *x) {
  const auto lanes = std::make_integer_sequence<int, LANES>();
  UNROLL for (int done = 1; done < LANES; done *= 2) {
    V next[LANES];
    UNROLL for (int i = 0; i < LANES / 2; i++) {
      next[2 * i] = zip<0>(x[i], x[i + LANES / 2], lanes);
      next[2 * i + 1] = zip<LANES / 2>(x[i], x[i + LANES / 2], lanes);
    }
    UNROLL for (int i = 0; i < LANES; i++) x[i] = next[i];
  }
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
