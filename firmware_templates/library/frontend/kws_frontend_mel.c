/* From a power spectrum to the logarithms of its bands, as kws_frontend_stages.h specifies them. */
#include "kws_frontend_stages.h"

enum { FFT_SHIFT = 4, LOG_BITS = 9 };

/* log2(value / 2^bits / e^8) in Q9, by 32 straight pieces. `value` is from 1 to below 2^63. */
KWS_OPERATION int32_t centred_log2(uint64_t value, int bits) {
  uint32_t top = (uint32_t)(value >> 32);
  int32_t exponent = 31 - bits;
  if (top) {
    const int zeros = kws_leading_zeros(top);
    top = top << zeros | (uint32_t)value >> (32 - zeros);
    exponent += 32 - zeros;
  } else {
    const int zeros = kws_leading_zeros((uint32_t)value);
    top = (uint32_t)value << zeros;
    exponent -= zeros;
  }

  const kws_piece_t *piece = &kws_log2_pieces[(top >> 26) - 32];
  return exponent * (1 << LOG_BITS) +
         ((piece->intercept + piece->slope * (int32_t)(top >> 16)) >> 16);
}

#if KWS_SIMPLE_CORE && KWS_MAX_BAND_WEIGHT < 1L << 17
/* With no cheap 64-bit product, two sums of 32 bits do: the whole one modulo 2^32, and one without
 * each power's low 15 bits. They differ by less than 2^32, so the second tells the first's carries.
 */
KWS_OPERATION uint64_t weigh(uint32_t floor, const int32_t *bins, const int16_t *weights,
                             const int16_t *end) {
  uint32_t whole = floor;
  uint32_t coarse = floor >> 15;
  KWS_ROLLED
  do {
    KWS_KEEP(bins);
    KWS_KEEP(weights);
    KWS_UNROLL
    for (size_t i = 0; i < 4; i++) {
      const uint32_t weight = (uint16_t)weights[i];
      whole += (uint32_t)bins[i] * weight;
      coarse += ((uint32_t)bins[i] >> 15) * weight;
#if KWS_THUMB1
      KWS_KEEP(whole);
      KWS_KEEP(coarse);
#endif
    }
    bins += 4;
    weights += 4;
  } while (weights != end);
  return (uint64_t)((coarse >> 17) + (whole < coarse << 15)) << 32 | whole;
}
#else
KWS_OPERATION uint64_t weigh(uint32_t floor, const int32_t *bins, const int16_t *weights,
                             const int16_t *end) {
  int64_t sum = floor;
  KWS_KEEP(bins);
  KWS_ROLLED
  do {
    sum = kws_weigh_four(sum, bins, weights);
    bins += 4;
    weights += 4;
    KWS_KEEP(weights);
  } while (weights != end);
  return (uint64_t)sum;
}
#endif

void kws_frontend_mel(const int32_t *power, int shift, int16_t *logs) {
  const int gain_bits = 2 * (KWS_WINDOW_BITS - FFT_SHIFT - shift);
  const int16_t *weights = kws_mel_weights;
  KWS_ROLLED
  for (const kws_band_t *band = kws_bands; band != kws_bands + KWS_BAND_COUNT; band++) {
    const int floor_bits = band->shift + gain_bits;
    const uint32_t floor = (uint32_t)1 << (floor_bits > 0 ? floor_bits : 0);
    const int16_t *const end = weights + (size_t)4 * band->groups;
    const uint64_t sum = weigh(floor, power + band->first_bin, weights, end);
    logs[band->place] = (int16_t)centred_log2(sum, floor_bits);
    weights = end;
  }
}
