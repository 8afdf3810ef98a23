/* The pair operations on the DSP extension: a pair is one register.
 * They are inline assembly because Arduino's gcc 7 has no intrinsics for these instructions, and
 * volatile to keep the order of the source, in which loads follow each other and so pipeline. */
#ifndef KWS_PAIRS_DSP_H
#define KWS_PAIRS_DSP_H

#define KWS_LANES 1
#define KWS_SIMD 1

typedef uint32_t kws_pairs_t;

#define KWS_BINARY(result, name, a, b)                                                             \
  __asm__ volatile(name " %0, %1, %2" : "=r"(result) : "r"(a), "r"(b))
#define KWS_ACCUMULATE(result, name, a, b, sum)                                                    \
  __asm__ volatile(name " %0, %1, %2, %3" : "=r"(result) : "r"(a), "r"(b), "r"(sum))

#define KWS_DEFINE_SUM(function, whole, halved)                                                    \
  KWS_OPERATION kws_pairs_t function(kws_pairs_t a, kws_pairs_t b, int halve) {                    \
    if (halve) {                                                                                   \
      KWS_BINARY(a, halved, a, b);                                                                 \
    } else {                                                                                       \
      KWS_BINARY(a, whole, a, b);                                                                  \
    }                                                                                              \
    return a;                                                                                      \
  }

KWS_DEFINE_SUM(kws_add, "sadd16", "shadd16")
KWS_DEFINE_SUM(kws_sub, "ssub16", "shsub16")
KWS_DEFINE_SUM(kws_add_j, "sasx", "shasx")
KWS_DEFINE_SUM(kws_sub_j, "ssax", "shsax")

KWS_OPERATION kws_pairs_t kws_both(int16_t value) { return (uint16_t)value * 0x10001U; }

/* For each value, how many come after it. */
KWS_OPERATION kws_pairs_t kws_countdown(void) { return 1; }

/* Where it cannot see that an address is aligned, clang moves halfwords. */
typedef uint32_t __attribute__((may_alias)) kws_aliased_t;

KWS_OPERATION kws_pairs_t kws_load(const int16_t *from) {
  return *(const volatile kws_aliased_t *)(const void *)from;
}

KWS_OPERATION void kws_store(int16_t *to, kws_pairs_t a) { *(kws_aliased_t *)(void *)to = a; }

KWS_OPERATION kws_pairs_t kws_merge(kws_pairs_t a, kws_pairs_t b) {
  KWS_BINARY(a, "pkhbt", a, b);
  return a;
}

KWS_OPERATION kws_pairs_t kws_rotate(kws_pairs_t a, kws_pairs_t twiddle) {
  uint32_t re;
  uint32_t im;
  KWS_ACCUMULATE(re, "smlsd", a, twiddle, 0x4000);
  KWS_ACCUMULATE(im, "smladx", a, twiddle, 0x4000);
  __asm__ volatile("pkhbt %0, %1, %2, lsl #1" : "=r"(a) : "r"(re >> 15), "r"(im));
  return a;
}

KWS_OPERATION kws_pairs_t kws_scale(kws_pairs_t a, kws_pairs_t b, int shift) {
  const int32_t half = (int32_t)1 << (shift - 1);
  int32_t re;
  int32_t im;
  KWS_ACCUMULATE(re, "smlabb", a, b, half);
  KWS_ACCUMULATE(im, "smlatt", a, b, half);
  __asm__ volatile("pkhbt %0, %1, %2, lsl #16" : "=r"(a) : "r"(re >> shift), "r"(im >> shift));
  return a;
}

/* Saturating b - a and negating it never gives -32768. */
KWS_OPERATION void kws_eight_differences(int16_t *to, const int16_t *from) {
  typedef uint32_t __attribute__((may_alias, aligned(2))) unaligned_t;
  kws_pairs_t a[4];
  kws_pairs_t b[4];
  KWS_UNROLL
  for (size_t i = 0; i < 4; i++) {
    a[i] = *(const volatile unaligned_t *)(from + 2 * i);
    b[i] = *(const volatile unaligned_t *)(from + 2 * i - 1);
  }
  KWS_UNROLL
  for (size_t i = 0; i < 4; i++) {
    KWS_BINARY(a[i], "qsub16", b[i], a[i]);
    KWS_BINARY(a[i], "qsub16", 0, a[i]);
    __builtin_memcpy(to + 2 * i, &a[i], sizeof a[i]);
  }
}

KWS_OPERATION kws_pairs_t kws_positive_part(kws_pairs_t a) {
  __asm__ volatile("usat16 %0, #15, %1" : "=r"(a) : "r"(a));
  return a;
}

KWS_OPERATION kws_pairs_t kws_abs(kws_pairs_t a) {
  kws_pairs_t result;
  __asm__ volatile("ssub16 %0, %2, %1\n\tsel %0, %0, %1" : "=&r"(result) : "r"(a), "r"(0));
  return result;
}

KWS_OPERATION int32_t kws_first_dot(kws_pairs_t a, kws_pairs_t b) {
  int32_t sum;
  KWS_BINARY(sum, "smuad", a, b);
  return sum;
}

KWS_OPERATION int32_t kws_dot(int32_t sum, kws_pairs_t a, kws_pairs_t b) {
  KWS_ACCUMULATE(sum, "smlad", a, b, sum);
  return sum;
}

#endif
