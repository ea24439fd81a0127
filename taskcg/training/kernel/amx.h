// Products on Intel's matrix unit, AMX. Its operands are the packed bfloat16 pairs of products.h.
// Processors that have it multiply bfloat16 vectors slowly, so they do it here or not at all.
#pragma once
#include "products.h"

#if defined(MIXED) && defined(__AVX512BF16__) && (defined(__AMX_BF16__) || defined(__AMXBF16__))
#define AMX
#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
// A process must ask for the unit's registers: ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA.
inline bool may_run() { return syscall(SYS_arch_prctl, 0x1023, 18) == 0; }
#else
inline bool may_run() { return false; }
#endif

// While one lives, this thread has eight registers of 16 rows of 64 bytes.
struct MatrixUnit {
  MatrixUnit() {
    alignas(64) uint8_t layout[64] = {1};
    for (int i = 0; i < 8; i++) layout[16 + 2 * i] = 64, layout[48 + i] = 16;
    asm volatile("ldtilecfg %0" : : "m"(layout));
  }
  ~MatrixUnit() { asm volatile("tilerelease"); }
};

// The compilers' own intrinsics do not say that they touch memory.
#define LOAD(n, from, bytes) asm volatile("tileloadd (%0,%1), %%tmm" #n : : "r"(from), "r"(long(bytes)) : "memory")
#define SAVE(n, to, bytes) asm volatile("tilestored %%tmm" #n ", (%0,%1)" : : "r"(to), "r"(long(bytes)) : "memory")
#define PRODUCT(sum, a, b) asm volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #sum : :)

// BROAD rows of two vectors of a product, held in the first four of those registers.
struct Square {
  INLINE Square() { asm volatile("tilezero %%tmm0; tilezero %%tmm1; tilezero %%tmm2; tilezero %%tmm3" : :); }
  INLINE Square(const vec *x, long stride) {
    const vec *lower = x + LANES * stride;
    LOAD(0, x, 64 * stride); LOAD(1, x + 1, 64 * stride); LOAD(2, lower, 64 * stride); LOAD(3, lower + 1, 64 * stride);
  }

  // sum[i][j] += a[i][k] * b[k * b_stride + j], for the LANES words k of a vector of `a`.
  INLINE void add(const packed *a, const packed *b, long b_stride) {
    LOAD(4, a, 64); LOAD(6, b, 64 * b_stride); PRODUCT(0, 4, 6);
    LOAD(7, b + 1, 64 * b_stride); PRODUCT(1, 4, 7);
    LOAD(5, a + LANES, 64); PRODUCT(2, 5, 6); PRODUCT(3, 5, 7);
  }
  INLINE void save(vec *x, long stride) {
    vec *lower = x + LANES * stride;
    SAVE(0, x, 64 * stride); SAVE(1, x + 1, 64 * stride); SAVE(2, lower, 64 * stride); SAVE(3, lower + 1, 64 * stride);
  }
};

// The rows of a left operand: BROAD at a time, as [block][vector][BROAD], and padded with zeros.
template <class View> INLINE void lay_out(packed *to, long rows, long depth, View word_at) {
  for (long block = 0; block < rows; block += BROAD)
    for (long first = 0; first < depth / PACK; first += LANES, to += BROAD) {
      const long tall = std::min<long>(BROAD, rows - block), count = std::min<long>(LANES, depth / PACK - first);
      if (tall < BROAD || count < LANES) std::fill_n(to, BROAD, packed{});
      for (long i = 0; i < tall; i++)
        for (long k = 0; k < count; k++) ((word *)(to + i))[k] = word_at(block + i, first + k);
    }
}

// store(i, j, ...) gets row i of a * b for two vectors j. `b` must be finite up to a's padded depth.
template <class Store>
INLINE void multiply_squares(const packed *a, long rows, long depth, const packed *b, long b_stride, Store store) {
  for (long block = 0; block < rows; block += BROAD) {
    vec sums[BROAD][2];
    Square square;
    for (long k = 0; k * BROAD < depth; k++, a += BROAD) square.add(a, b + k * LANES * b_stride, b_stride);
    square.save(sums[0], 2);
    for (long first = 0; first < std::min<long>(BROAD, rows - block); first += TALL)
      UNROLL for (long j = 0; j < 2; j++)
        UNROLL for (long i = 0; i < TALL; i++) store(block + first + i, j, sums[first + i][j]);
  }
}
#else
inline bool may_run() { return true; }
struct MatrixUnit {
  MatrixUnit() {}
};
#endif
