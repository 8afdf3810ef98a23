/* The two bands that sleep listens to, from blocks of first differences.
 *
 * The vowel band is a triangle over two blocks, which is a band-pass filter with its peak at 740
 * Hz. Take the running sum before each sample, and call the total of these over a block its box.
 * The triangle is then one box less the box before it.
 *
 * Hiss is the sum of the magnitudes. It follows from the running sum and from the sum of the
 * samples of one sign, which is cheaper. */
#ifndef KWS_SLEEP_FILTER_H
#define KWS_SLEEP_FILTER_H

#include "kws_pairs.h"

enum { KWS_SLEEP_BLOCK = 8 };

typedef struct {
  int32_t sum;
  int32_t one_sign;
  int32_t box;
} kws_filter_t;

/* `rising` is the half of the triangle that lies in the block before. */
KWS_OPERATION kws_filter_t kws_filter_start(int32_t rising) {
  const kws_filter_t filter = {0, 0, -rising};
  return filter;
}

KWS_OPERATION int32_t kws_filter_rising(const kws_filter_t *filter) {
  return KWS_SLEEP_BLOCK * filter->sum - filter->box;
}

KWS_OPERATION int32_t kws_add_if_negative(int32_t sum, int32_t value) {
#if KWS_SIMPLE_CORE
  if (value < 0) {
    sum += value;
    KWS_PIN(sum);
  }
  return sum;
#else
  return sum + (value & (value >> 31));
#endif
}

/* Returns the vowel band's next value. */
KWS_OPERATION int32_t kws_filter_block(kws_filter_t *filter, const int16_t *block) {
  enum { STEPS = KWS_SLEEP_BLOCK / KWS_STEP };
  const int32_t before = filter->box;
  filter->box = 0;
#if KWS_SIMD
  kws_pairs_t samples[STEPS];
  KWS_UNROLL
  for (size_t i = 0; i < STEPS; i++) {
    samples[i] = kws_load(block + i * KWS_STEP);
  }
  KWS_UNROLL
  for (size_t i = 0; i < STEPS; i++) {
    filter->box += (int32_t)KWS_STEP * filter->sum;
    filter->box = kws_dot(filter->box, samples[i], kws_countdown());
    filter->sum = kws_dot(filter->sum, samples[i], kws_both(1));
    filter->one_sign = kws_dot(filter->one_sign, kws_positive_part(samples[i]), kws_both(1));
  }
#else
  KWS_UNROLL
  for (size_t i = 0; i < STEPS; i++) {
    const kws_pairs_t samples = kws_load(block + i * KWS_STEP);
    filter->box += filter->sum;
    filter->sum += samples.re;
    filter->one_sign = kws_add_if_negative(filter->one_sign, samples.re);
    filter->box += filter->sum;
    filter->sum += samples.im;
    filter->one_sign = kws_add_if_negative(filter->one_sign, samples.im);
  }
#endif
  return filter->box - before;
}

/* The sum of the magnitudes since the start. */
KWS_OPERATION int32_t kws_filter_hiss(const kws_filter_t *filter) {
  return KWS_SIMD ? 2 * filter->one_sign - filter->sum : filter->sum - 2 * filter->one_sign;
}

#endif
