/* The pair operations in plain C, for any core. Desktop compilers vectorize the loops over them.
 * Callers keep every result within 16 bits unless it is said to saturate. */
#ifndef KWS_PAIRS_PLAIN_H
#define KWS_PAIRS_PLAIN_H

/* These passes make gcc spill registers, and pack halves that it could simply store. */
#if (defined(__arm__) || defined(__riscv)) && !defined(__clang__) && __GNUC__ >= 12
#pragma GCC optimize("no-schedule-insns", "no-store-merging", "no-tree-slp-vectorize")
#endif

#define KWS_LANES 1
#define KWS_SIMD 0 /* whether one instruction works on both values of a pair */

typedef struct {
  int32_t re, im;
} kws_pairs_t;

KWS_OPERATION kws_pairs_t kws_pair(int32_t re, int32_t im) {
  const kws_pairs_t pair = {re, im};
  return pair;
}

KWS_OPERATION kws_pairs_t kws_both(int16_t value) { return kws_pair(value, value); }

/* `from` is a multiple of four. */
KWS_OPERATION kws_pairs_t kws_load(const int16_t *from) {
#if KWS_THUMB1 && defined(__GNUC__) && !defined(__ARM_BIG_ENDIAN)
  /* There a signed halfword takes its offset only from a register. */
  typedef int32_t __attribute__((may_alias)) word_t;
  const int32_t word = *(const volatile word_t *)(const void *)from;
  return kws_pair((int16_t)word, word >> 16);
#else
  return kws_pair(from[0], from[1]);
#endif
}

KWS_OPERATION void kws_store(int16_t *to, kws_pairs_t a) {
  to[0] = (int16_t)a.re;
  to[1] = (int16_t)a.im;
}

/* a + b, a - b, a + jb and a - jb, each shifted right by `halve`, which is a constant 0 or 1. */
KWS_OPERATION kws_pairs_t kws_add(kws_pairs_t a, kws_pairs_t b, int halve) {
  return kws_pair((a.re + b.re) >> halve, (a.im + b.im) >> halve);
}

KWS_OPERATION kws_pairs_t kws_sub(kws_pairs_t a, kws_pairs_t b, int halve) {
  return kws_pair((a.re - b.re) >> halve, (a.im - b.im) >> halve);
}

KWS_OPERATION kws_pairs_t kws_add_j(kws_pairs_t a, kws_pairs_t b, int halve) {
  return kws_pair((a.re - b.im) >> halve, (a.im + b.re) >> halve);
}

KWS_OPERATION kws_pairs_t kws_sub_j(kws_pairs_t a, kws_pairs_t b, int halve) {
  return kws_pair((a.re + b.im) >> halve, (a.im - b.re) >> halve);
}

/* The real parts of a with the imaginary parts of b. */
KWS_OPERATION kws_pairs_t kws_merge(kws_pairs_t a, kws_pairs_t b) { return kws_pair(a.re, b.im); }

/* The complex product with a Q15 twiddle, rounded. */
KWS_OPERATION kws_pairs_t kws_rotate(kws_pairs_t a, kws_pairs_t twiddle) {
  int32_t half = 0x4000;
  KWS_KEEP(half); /* in a register it joins a multiply-accumulate for free */
  return kws_pair((half + a.re * twiddle.re - a.im * twiddle.im) >> 15,
                  (half + a.re * twiddle.im + a.im * twiddle.re) >> 15);
}

/* The product of each part, shifted right and rounded. */
KWS_OPERATION kws_pairs_t kws_scale(kws_pairs_t a, kws_pairs_t b, int shift) {
  const int32_t half = (int32_t)1 << (shift - 1);
  return kws_pair((a.re * b.re + half) >> shift, (a.im * b.im + half) >> shift);
}

/* to[i] = from[i] - from[i - 1], saturated to 32767 in either direction, at any alignment. */
KWS_OPERATION void kws_eight_differences(int16_t *restrict to, const int16_t *restrict from) {
  KWS_UNROLL
  for (int i = 0; i < 8; i++) {
    to[i] = (int16_t)kws_clamp(from[i] - from[i - 1]);
  }
}

KWS_OPERATION int32_t kws_magnitude(int32_t value) {
  if (value < 0) {
    value = -value;
    KWS_PIN(value);
  }
  return value;
}

KWS_OPERATION kws_pairs_t kws_abs(kws_pairs_t a) {
  return kws_pair(kws_magnitude(a.re), kws_magnitude(a.im));
}

/* `sum` plus all the products of a and b. */
KWS_OPERATION int32_t kws_dot(int32_t sum, kws_pairs_t a, kws_pairs_t b) {
  sum += a.re * b.re;
  KWS_KEEP(sum); /* or the compiler regroups long sums, and runs out of registers */
  sum += a.im * b.im;
  KWS_PIN(sum);
  return sum;
}

/* The same with no sum so far. */
KWS_OPERATION int32_t kws_first_dot(kws_pairs_t a, kws_pairs_t b) {
  return a.re * b.re + a.im * b.im;
}

#endif
