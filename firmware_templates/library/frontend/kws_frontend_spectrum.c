/* From a frame to its power spectrum, as kws_frontend_stages.h specifies it. */
#include "kws_frontend_stages.h"

enum { QUARTER = KWS_WINDOW_SAMPLES / 4, BUTTERFLIES = KWS_POINTS / 4 };

/* The inputs or the outputs of a radix-4 butterfly. */
typedef struct {
  kws_pairs_t a, b, c, d;
} four_t;

KWS_OPERATION four_t load_four(const int16_t *from, size_t step) {
  const four_t four = {kws_load(from), kws_load(from + step), kws_load(from + 2 * step),
                       kws_load(from + 3 * step)};
  return four;
}

KWS_OPERATION four_t butterfly(four_t in, int halve) {
  const kws_pairs_t a_plus_c = kws_add(in.a, in.c, halve);
  const kws_pairs_t a_minus_c = kws_sub_after_add(in.a, in.c, a_plus_c, halve);
  const kws_pairs_t b_plus_d = kws_add(in.b, in.d, halve);
  const kws_pairs_t b_minus_d = kws_sub_after_add(in.b, in.d, b_plus_d, halve);
  four_t out;
  out.a = kws_add(a_plus_c, b_plus_d, halve);
  out.c = kws_sub_after_add(a_plus_c, b_plus_d, out.a, halve);
  out.d = kws_add_j(a_minus_c, b_minus_d, halve);
  out.b = kws_sub_j_after_add(a_minus_c, b_minus_d, out.d, halve);
  return out;
}

/* Halving rounds down. The nudge offsets that, here and in `untangle`. */
KWS_OPERATION four_t halving_butterfly(four_t in, int16_t nudge) {
  in.a = kws_add(in.a, kws_both(nudge), 0);
  return butterfly(in, 1);
}

/* The points at `frame` and half a window later, windowed. */
KWS_OPERATION void window_two(const int16_t *frame, const int16_t *hann, int shift,
                              kws_pairs_t *first, kws_pairs_t *second) {
  const kws_pairs_t early = kws_load(frame);
  const kws_pairs_t late = kws_load(frame + 2 * QUARTER);
  const kws_pairs_t rising = kws_load(hann);
  *first = kws_scale(early, rising, shift);
  *second = kws_scale(late, kws_falling(rising), shift);
}

void kws_frontend_window(const int16_t *restrict frame, int shift, int16_t *restrict points) {
  const int16_t *hann = kws_first_stage.hann;
  const int16_t *twiddles = kws_first_stage.twiddles;
  KWS_ROLLED
  for (const uint8_t *place = kws_fft_places; place != kws_fft_places + BUTTERFLIES;
       place += KWS_LANES, frame += KWS_STEP, hann += KWS_STEP, twiddles += KWS_STEP) {
    four_t x;
    window_two(frame, hann, shift, &x.a, &x.c);
    window_two(frame + QUARTER, hann + QUARTER, shift, &x.b, &x.d);
    x = butterfly(x, 0);
    int16_t *to = points + (size_t)2 * *place;
    kws_scatter(to, x.a);
    kws_scatter(to + 2, kws_rotate(x.b, kws_load(twiddles)));
    kws_scatter(to + 4, kws_rotate(x.c, kws_load(twiddles + QUARTER)));
    kws_scatter(to + 6, kws_rotate(x.d, kws_load(twiddles + 2 * QUARTER)));
  }
}

/* kws_rotate, for a twiddle that a loop keeps. */
KWS_OPERATION kws_pairs_t rotate_again(kws_pairs_t a, kws_pairs_t twiddle) {
#if KWS_MANY_REGISTERS
  /* Three multiplies, with the twiddle's sum and difference in two more registers. */
  const int32_t both = (a.re + a.im) * twiddle.re + 0x4000;
  return kws_pair((both - a.im * (twiddle.re + twiddle.im)) >> 15,
                  (both + a.re * (twiddle.im - twiddle.re)) >> 15);
#else
  return kws_rotate(a, twiddle);
#endif
}

/* A stage whose butterflies take points that lie `span` apart. As many neighbours share twiddles.
 */
KWS_OPERATION void fft_stage(int16_t *points, size_t span) {
  const int halve = span >= 16;
  const int last = span == BUTTERFLIES;
  const size_t step = 2 * span;
  KWS_ROLLED
  for (size_t group = 0; group < BUTTERFLIES / span; group++) {
    const int16_t *twiddles = kws_first_stage.twiddles + step * group;
    const kws_pairs_t b_twiddle = kws_repeat(twiddles);
    const kws_pairs_t c_twiddle = kws_repeat(twiddles + QUARTER);
    const kws_pairs_t d_twiddle = kws_repeat(twiddles + 2 * QUARTER);
    int16_t *at = points + (size_t)2 * kws_fft_places[group];
    KWS_UNROLL_TWICE
    for (const int16_t *const end = at + step; at != end; at += KWS_STEP) {
      four_t x = load_four(at, step);
      x = halve ? halving_butterfly(x, last ? 3 : 1) : butterfly(x, 0);
      kws_store(at, x.a);
      kws_store(at + step, last ? x.b : rotate_again(x.b, b_twiddle));
      kws_store(at + 2 * step, last ? x.c : rotate_again(x.c, c_twiddle));
      kws_store(at + 3 * step, last ? x.d : rotate_again(x.d, d_twiddle));
    }
  }
}

void kws_frontend_fft(int16_t *points) {
  fft_stage(points, 4);
  fft_stage(points, 16);
}

/* From the points of a bin and of its mirror image to their powers. */
KWS_OPERATION void untangle(kws_pairs_t low, kws_pairs_t high, const int16_t *twiddle,
                            int32_t *low_power, int32_t *high_power) {
  const kws_pairs_t rotation = kws_load(twiddle);
  const kws_pairs_t sum = kws_add(low, high, 1);
  const kws_pairs_t difference = kws_sub_after_add(low, high, sum, 1);
  const kws_pairs_t even = kws_merge(sum, difference);
  const kws_pairs_t odd = kws_rotate(kws_merge(difference, sum), rotation);
  kws_wide_store(low_power, kws_wide_power(kws_sub_j(even, odd, 0)));
  kws_wide_store_reversed(high_power, kws_wide_power(kws_add_j(even, odd, 0)));
}

#if KWS_MANY_REGISTERS
KWS_OPERATION four_t last_butterfly(const kws_frontend_scratch_t *scratch, size_t k) {
  return halving_butterfly(load_four(scratch->points + 2 * k, QUARTER), 3);
}

/* Butterflies k and 64 - k give four pairs of mirrored bins, which here fit in the registers. */
void kws_frontend_power(kws_frontend_scratch_t *scratch) {
  enum { B = BUTTERFLIES, C = 2 * B, D = 3 * B };
  int32_t *const power = scratch->power;
  const four_t first = last_butterfly(scratch, 0);
  untangle(first.b, first.d, kws_split_twiddles + QUARTER - 2, power + B, power + D);
  untangle(first.c, first.c, kws_split_twiddles + KWS_POINTS - 2, power + C, power + C);
  power[0] = 0;
  for (size_t k = 1; k <= B / 2; k++) {
    const size_t m = B - k;
    const int16_t *const up = kws_split_twiddles + 2 * (k - 1);
    const int16_t *const down = kws_split_twiddles + 2 * (m - 1);
    const four_t x = last_butterfly(scratch, k);
    const four_t y = last_butterfly(scratch, m);
    untangle(x.a, y.d, up, power + k, power + D + m);
    untangle(y.a, x.d, down, power + m, power + D + k);
    untangle(x.b, y.c, up + QUARTER, power + B + k, power + C + m);
    untangle(y.b, x.c, down + QUARTER, power + B + m, power + C + k);
  }
}
#else
void kws_frontend_power(kws_frontend_scratch_t *scratch) {
  fft_stage(scratch->points, BUTTERFLIES);
  KWS_ROLLED
  for (size_t bin = 1; bin <= KWS_POINTS / 2; bin += KWS_LANES) {
    const kws_pairs_t low = kws_load(scratch->points + 2 * bin);
    const kws_pairs_t high = kws_load_reversed(scratch->points + 2 * (KWS_POINTS - bin));
    untangle(low, high, kws_split_twiddles + 2 * (bin - 1), scratch->power + bin,
             scratch->power + KWS_POINTS - bin);
  }
  scratch->power[0] = 0;
}
#endif
