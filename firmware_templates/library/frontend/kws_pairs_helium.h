/* The pair operations on Helium, four pairs at once. */
#ifndef KWS_PAIRS_HELIUM_H
#define KWS_PAIRS_HELIUM_H

#include <arm_mve.h>

/* Scheduling before register allocation makes gcc spill: there are only eight vectors. */
#if !defined(__clang__) && __GNUC__ >= 12
#pragma GCC optimize("no-schedule-insns")
#endif

#define KWS_LANES 4
#define KWS_SIMD 1

typedef int16x8_t kws_pairs_t;
typedef int32x4_t kws_wide_t;

KWS_OPERATION kws_pairs_t kws_both(int16_t value) { return vdupq_n_s16(value); }

KWS_OPERATION kws_pairs_t kws_countdown(void) {
  const kws_pairs_t later = {7, 6, 5, 4, 3, 2, 1, 0};
  return later;
}

KWS_OPERATION kws_pairs_t kws_load(const int16_t *from) { return vldrhq_s16(from); }

KWS_OPERATION void kws_store(int16_t *to, kws_pairs_t a) { vstrhq_s16(to, a); }

KWS_OPERATION void kws_copy_block(int16_t *to, const int16_t *from) {
  kws_store(to, kws_load(from));
  kws_store(to + 8, kws_load(from + 8));
}

KWS_OPERATION kws_pairs_t kws_repeat(const int16_t *from) {
  typedef int32_t __attribute__((may_alias)) word_t;
  return vreinterpretq_s16_s32(vdupq_n_s32(*(const word_t *)(const void *)from));
}

KWS_OPERATION kws_pairs_t kws_load_reversed(const int16_t *from) {
  const uint32x4_t places = {3, 2, 1, 0};
  return vreinterpretq_s16_s32(
      vldrwq_gather_shifted_offset_s32((const int32_t *)(const void *)(from - 6), places));
}

KWS_OPERATION void kws_scatter(int16_t *to, kws_pairs_t a) {
  const uint32x4_t places = {0, 64, 128, 192};
  vstrwq_scatter_shifted_offset_s32((int32_t *)(void *)to, places, vreinterpretq_s32_s16(a));
}

KWS_OPERATION kws_pairs_t kws_add(kws_pairs_t a, kws_pairs_t b, int halve) {
  return halve ? vhaddq_s16(a, b) : vaddq_s16(a, b);
}

KWS_OPERATION kws_pairs_t kws_sub(kws_pairs_t a, kws_pairs_t b, int halve) {
  return halve ? vhsubq_s16(a, b) : vsubq_s16(a, b);
}

KWS_OPERATION kws_pairs_t kws_add_j(kws_pairs_t a, kws_pairs_t b, int halve) {
  return halve ? vhcaddq_rot90_s16(a, b) : vcaddq_rot90_s16(a, b);
}

KWS_OPERATION kws_pairs_t kws_sub_j(kws_pairs_t a, kws_pairs_t b, int halve) {
  return halve ? vhcaddq_rot270_s16(a, b) : vcaddq_rot270_s16(a, b);
}

KWS_OPERATION kws_pairs_t kws_merge(kws_pairs_t a, kws_pairs_t b) {
  return vmovnbq_s32(b, vreinterpretq_s32_s16(a));
}

KWS_OPERATION kws_pairs_t kws_rotate(kws_pairs_t a, kws_pairs_t twiddle) {
  /* Each fills half of the result. With intrinsics, gcc first copies a vector into it. */
  kws_pairs_t result;
  __asm__("vqrdmlsdh.s16 %q0, %q1, %q2\n\tvqrdmladhx.s16 %q0, %q1, %q2"
          : "=&w"(result)
          : "w"(a), "w"(twiddle));
  return result;
}

KWS_OPERATION kws_pairs_t kws_scale(kws_pairs_t a, kws_pairs_t b, int shift) {
  const int32x4_t re = vrshlq_n_s32(vmullbq_int_s16(a, b), -shift);
  const int32x4_t im = vrshlq_n_s32(vmulltq_int_s16(a, b), -shift);
  return vmovntq_s32(vreinterpretq_s16_s32(re), im);
}

/* Saturating b - a and negating it never gives -32768. */
KWS_OPERATION void kws_eight_differences(int16_t *to, const int16_t *from) {
  kws_store(to, vqnegq_s16(vqsubq_s16(kws_load(from - 1), kws_load(from))));
}

KWS_OPERATION kws_pairs_t kws_positive_part(kws_pairs_t a) { return vmaxq_s16(a, kws_both(0)); }

KWS_OPERATION kws_pairs_t kws_abs(kws_pairs_t a) { return vabsq_s16(a); }

KWS_OPERATION int32_t kws_first_dot(kws_pairs_t a, kws_pairs_t b) { return vmladavq_s16(a, b); }

KWS_OPERATION int32_t kws_dot(int32_t sum, kws_pairs_t a, kws_pairs_t b) {
  return vmladavaq_s16(sum, a, b);
}

KWS_OPERATION kws_wide_t kws_wide_zero(void) { return vdupq_n_s32(0); }

KWS_OPERATION kws_wide_t kws_wide_dot(kws_wide_t sum, kws_pairs_t a, kws_pairs_t b) {
  __asm__("" : "+w"(sum)); /* or gcc puts off the additions, and spills every product */
  return vaddq_s32(vaddq_s32(sum, vmullbq_int_s16(a, b)), vmulltq_int_s16(a, b));
}

KWS_OPERATION kws_wide_t kws_wide_power(kws_pairs_t a) {
  return vaddq_s32(vmullbq_int_s16(a, a), vmulltq_int_s16(a, a));
}

KWS_OPERATION int32_t kws_wide_max(int32_t most, kws_wide_t a) { return vmaxvq_s32(most, a); }

KWS_OPERATION void kws_wide_store(int32_t *to, kws_wide_t a) { vstrwq_s32(to, a); }

KWS_OPERATION void kws_wide_store_reversed(int32_t *to, kws_wide_t a) {
  const uint32x4_t places = {3, 2, 1, 0};
  vstrwq_scatter_shifted_offset_s32(to - 3, places, a);
}

KWS_OPERATION int64_t kws_weigh_four(int64_t sum, const int32_t *values, const int16_t *weights) {
  return vmlaldavaq_s32(sum, vldrwq_s32(values), vldrhq_s32(weights));
}

#endif
