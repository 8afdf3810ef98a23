/* Equal to the bit to gru_kws.fixed.frontend, on every core. */
#include "kws_frontend.h"

#include <string.h>

#include "kws_frontend_stages.h"

enum {
  HALF = KWS_WINDOW_SAMPLES / 2,
  STRIDE = KWS_WINDOW_SAMPLES / 16, /* between the points that two FFT stages add up */
  HALF_BANDS = (KWS_BAND_COUNT + 1) / 2,
  MIN_SHIFT = 4,
  KEPT_SAMPLES = KWS_SIGNAL_SAMPLES - KWS_HOP_SAMPLES,
  MOVED_AT_ONCE = KEPT_SAMPLES % 64 ? KWS_BLOCK : 64
};

void kws_frontend_init(kws_frontend_t *frontend) {
  memset(frontend, 0, sizeof *frontend);
  frontend->missing = KWS_HOP_SAMPLES;
}

size_t kws_frontend_take(kws_frontend_t *restrict frontend, const int16_t *restrict pcm,
                         size_t count) {
  const size_t taken = count < frontend->missing ? count : frontend->missing;
  int16_t *to = frontend->signal + KWS_SIGNAL_SAMPLES - frontend->missing;
  /* The first sample is its own predecessor, so a DC offset makes no step at power-on. */
  int32_t previous = frontend->started ? frontend->previous : pcm[0];

  /* One to eight samples singly, so that the blocks find their predecessors in `pcm`. */
  const int16_t *const blocks = pcm + (taken - 1) % 8 + 1;
  const int16_t *const end = pcm + taken;
  KWS_ROLLED
  for (; pcm != blocks; pcm++) {
    *to++ = (int16_t)kws_clamp(*pcm - previous);
    previous = *pcm;
  }
  KWS_ROLLED
  for (; pcm != end; pcm += 8, to += 8) {
    kws_eight_differences(to, pcm);
  }
  frontend->previous = end[-1];
  frontend->started = true;
  frontend->missing -= (uint32_t)taken;
  return taken;
}

void kws_frontend_advance(kws_frontend_t *frontend) {
  /* The memmove of small C libraries goes byte by byte. */
  int16_t *to = frontend->signal;
  const int16_t *from = to + KWS_HOP_SAMPLES;
  const int16_t *const end = to + KEPT_SAMPLES;
  KWS_ROLLED
  for (; to != end; to += MOVED_AT_ONCE, from += MOVED_AT_ONCE) {
    KWS_KEEP(to);
    KWS_KEEP(from);
    KWS_UNROLL
    for (size_t i = 0; i < MOVED_AT_ONCE; i += KWS_BLOCK) {
      kws_copy_block(to + i, from + i);
    }
  }
  frontend->missing = KWS_HOP_SAMPLES;
}

/* Adds the magnitudes of two points of a frame, half a window apart, each times the window. */
KWS_OPERATION kws_wide_t add_windowed(kws_wide_t sum, kws_pairs_t early, kws_pairs_t late,
                                      kws_pairs_t rising) {
#if KWS_SIMD
  sum = kws_wide_dot(sum, kws_abs(early), rising);
  return kws_wide_dot(sum, kws_abs(late), kws_falling(rising));
#else
  late = kws_abs(late);
  sum += (late.re + late.im) << KWS_WINDOW_BITS;
  return kws_wide_dot(sum, kws_sub(kws_abs(early), late, 0), rising);
#endif
}

/* The right shift that leaves a windowed frame as loud as the FFT can take it.
 *
 * After two stages a value is a rotated sum of every 16th point, and the other two stages
 * average. So no value exceeds the largest such sum of magnitudes, plus 1/256 for rounding. */
KWS_STAGE int kws_frontend_shift(const int16_t *frame) {
  int32_t bound = 0;
  const int16_t *hann = kws_first_stage.hann;
  KWS_ROLLED
  for (; hann != kws_first_stage.hann + STRIDE; hann += KWS_STEP, frame += KWS_STEP) {
    kws_wide_t sum = kws_wide_zero();
    KWS_KEEP(hann);
    KWS_KEEP(frame);
#if !KWS_THUMB1 /* where it would take a kilobyte */
    KWS_UNROLL
#endif
    for (size_t i = 0; i < HALF; i += (size_t)2 * STRIDE) {
      const kws_pairs_t early = kws_load(frame + i);
      const kws_pairs_t late = kws_load(frame + i + HALF);
      const kws_pairs_t next_early = kws_load(frame + i + STRIDE);
      const kws_pairs_t next_late = kws_load(frame + i + STRIDE + HALF);
      const kws_pairs_t rising = kws_load(hann + i);
      const kws_pairs_t next_rising = kws_load(hann + i + STRIDE);
      sum = add_windowed(sum, early, late, rising);
      sum = add_windowed(sum, next_early, next_late, next_rising);
    }
    bound = kws_wide_max(bound, sum);
  }
  const uint32_t roomy = (uint32_t)bound + ((uint32_t)bound >> 8);
  /* The smallest shift that leaves 15 bits. */
  return 17 - kws_leading_zeros(roomy | (uint32_t)1 << (14 + MIN_SHIFT));
}

KWS_OPERATION int16_t feature(int32_t sum, int shift_to_halves) {
  return (int16_t)kws_clamp(((sum >> shift_to_halves) + 1) >> 1);
}

/* Even rows are symmetric and odd rows antisymmetric, so folding the bands halves the work. */
KWS_STAGE void kws_frontend_dct(int16_t *restrict logs, int16_t *restrict features) {
  int16_t *const low = logs;
  int16_t *const high = logs + KWS_DCT_COLUMNS;
  if (KWS_BAND_COUNT % 2) {
    high[HALF_BANDS - 1] = low[HALF_BANDS - 1];
  }
  for (size_t i = HALF_BANDS; i < KWS_DCT_COLUMNS; i++) {
    low[i] = high[i] = 0;
  }
  KWS_ROLLED
  for (size_t i = 0; i < KWS_DCT_COLUMNS; i += KWS_STEP) {
    const kws_pairs_t a = kws_load(low + i);
    const kws_pairs_t b = kws_load(high + i);
    kws_store(low + i, kws_add(a, b, 1));
    kws_store(high + i, kws_sub(a, b, 1));
  }

  /* Two rows of one kind at a time. A last one alone is done twice. */
  KWS_ROLLED
  for (size_t odd = 0; odd < 2; odd++) {
    const int16_t *const folded = logs + odd * KWS_DCT_COLUMNS;
    KWS_ROLLED
    for (size_t k = odd; k < KWS_FEATURE_COUNT; k += 4) {
      const int16_t *const row = kws_dct + k * KWS_DCT_COLUMNS;
      const size_t apart = KWS_FEATURE_COUNT % 4 == 0 || k + 2 < KWS_FEATURE_COUNT ? 2 : 0;
      const kws_two_sums_t zeros = {0, 0};
      const kws_two_sums_t sums =
          kws_dot_two_rows(zeros, folded, row, apart * KWS_DCT_COLUMNS, KWS_DCT_COLUMNS);
      features[k] = feature(sums.upper, kws_dct_shifts[k]);
      features[k + apart] = feature(sums.lower, kws_dct_shifts[k + apart]);
    }
  }
}

void kws_frontend_features(const kws_frontend_t *frontend, kws_frontend_scratch_t *scratch,
                           int16_t *features) {
  /* The lower half of the bands, then the upper half backwards. */
  KWS_ALIGNED int16_t logs[2 * KWS_DCT_COLUMNS];
  const int shift = kws_frontend_shift(frontend->signal);
  kws_frontend_window(frontend->signal, shift, scratch->points);
  kws_frontend_fft(scratch->points);
  kws_frontend_power(scratch);
  kws_frontend_mel(scratch->power, shift, logs);
  kws_frontend_dct(logs, features);
}
