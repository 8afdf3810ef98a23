/* A tiny recurrent network tells speech from other sounds, by the levels of three bands.
 * Equal to the bit to gru_kws.fixed.voice_activity, on every core. */
#include "kws_sleep.h"

#include <string.h>

#include "kws_sleep_filter.h"
#include "kws_sleep_weights.h"

enum {
  BANDS = KWS_SLEEP_BANDS,
  COLUMNS = INPUTS + UNITS,
  HALF_HOP = KWS_HOP_SAMPLES / 2,
  ONE = 1 << VALUE_BITS
};

KWS_OPERATION int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }
KWS_OPERATION int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }

/* With Helium, the rest of a hop is so short that these loops' branches count. */
#if defined(__ARM_FEATURE_MVE) && !defined(__clang__)
#define SHORT_LOOP KWS_UNROLL
#else
#define SHORT_LOOP KWS_ROLLED
#endif

/* log2 of a sum of magnitudes, straight between the powers of two. */
KWS_OPERATION int32_t level(int32_t sum) {
  const uint32_t value = (uint32_t)(sum + LEVEL_OFFSET);
  const int zeros = kws_leading_zeros(value);
  return (30 - zeros) * ONE + (int32_t)(value << zeros >> (31 - VALUE_BITS));
}

/* Half a hop's levels around 400 Hz, around 850 Hz and mostly above 2 kHz. */
KWS_STAGE void kws_sleep_levels(kws_sleep_t *sleep, const int16_t *block, int32_t *levels) {
  kws_filter_t filter = kws_filter_start(sleep->rising);
  int32_t low = 0; /* only the negative values of each band */
  int32_t middle = 0;
  int32_t before = sleep->vowel;
  KWS_ROLLED
  for (const int16_t *const end = block + HALF_HOP; block != end; block += KWS_SLEEP_BLOCK) {
    const int32_t vowel = kws_filter_block(&filter, block);
    low = kws_add_if_negative(low, vowel + before);
    middle = kws_add_if_negative(middle, vowel - before);
    before = vowel;
  }
  /* The sums of all their values telescope. */
  const int32_t middle_sum = before - sleep->vowel;
  const int32_t low_sum = 2 * (filter.box + sleep->rising) - middle_sum;
  sleep->rising = kws_filter_rising(&filter);
  sleep->vowel = before;
  levels[0] = level(low_sum - 2 * low);
  levels[1] = level(middle_sum - 2 * middle);
  levels[2] = level(kws_filter_hiss(&filter));
}

/* Follows a band's background, and writes its four inputs, BANDS apart. */
KWS_OPERATION void follow(kws_background_t *band, int32_t first, int32_t second, int16_t *inputs) {
  const int32_t louder = larger(first, second);
  const int32_t before = band->floor ? band->floor : second;
  const int32_t step = smaller((first + second - 2 * before) >> (FLOOR_SHIFT + 1), FLOOR_RISE);
  const int32_t floor = larger(before + step, louder - FLOOR_DEPTH);
  const int32_t rise = larger(louder - floor, 0);
  const int32_t spread = band->spread;
  const int32_t peak = band->peak;
  inputs[0] = (int16_t)(first - floor);
  inputs[BANDS] = (int16_t)(second - floor);
  inputs[(size_t)2 * BANDS] = (int16_t)spread;
  inputs[(size_t)3 * BANDS] = (int16_t)peak;
  band->floor = (int16_t)floor;
  band->spread = (int16_t)(spread + SPREAD_STEP * ((rise > spread) - (rise < spread)));
  band->peak = (int16_t)larger(rise, peak + (-peak >> PEAK_SHIFT));
}

#if KWS_MANY_REGISTERS
/* Every row's sum stays in a register, so a unit that is zero costs nothing. */
KWS_STAGE void kws_sleep_units(const int16_t *restrict values, int32_t *restrict sums) {
  int32_t held[UNITS];
  KWS_UNROLL
  for (size_t row = 0; row < UNITS; row++) {
    held[row] = biases[row];
  }
  KWS_ROLLED
  for (const int16_t *column = weights; column != weights + COLUMNS; column++) {
    const int32_t value = *values++;
    if (value) {
      KWS_UNROLL
      for (size_t row = 0; row < UNITS; row++) {
        held[row] += value * column[row * COLUMNS];
      }
    }
  }
  KWS_UNROLL
  for (size_t row = 0; row < UNITS; row++) {
    sums[row] = held[row];
  }
}

KWS_OPERATION int32_t last_row(const int16_t *values, int32_t *sums) {
  sums[0] = biases[UNITS];
  KWS_UNROLL
  for (size_t i = 0; i < COLUMNS; i++) {
    sums[0] += values[i] * weights[(size_t)UNITS * COLUMNS + i];
  }
  return sums[0];
}
#else
/* Multiplies the rows from `first` to `end` by the inputs and the units, two rows at a time. */
KWS_STAGE void kws_sleep_multiply(const int16_t *restrict values, size_t first, size_t end,
                                  int32_t *restrict sums) {
  const int16_t *row = weights + first * COLUMNS;
  KWS_ROLLED
  for (const int32_t *bias = biases + first; bias != biases + end; bias += 2) {
    kws_two_sums_t two = {bias[0], bias[1]};
    two = kws_dot_two_rows(two, values, row, COLUMNS, COLUMNS);
    *sums++ = two.upper;
    *sums++ = two.lower;
    row += (size_t)2 * COLUMNS;
  }
}

KWS_OPERATION void kws_sleep_units(const int16_t *values, int32_t *sums) {
  kws_sleep_multiply(values, 0, UNITS, sums);
}

KWS_OPERATION int32_t last_row(const int16_t *values, int32_t *sums) {
  kws_sleep_multiply(values, UNITS - 1, UNITS + 1, sums);
  return sums[1];
}
#endif

KWS_OPERATION int16_t activate(int32_t sum) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT)
  __asm__("usat %0, %1, %0, asr %2" : "+r"(sum) : "I"(STATE_BITS), "I"(WEIGHT_BITS));
  return (int16_t)sum;
#else
  return (int16_t)smaller(larger(sum >> WEIGHT_BITS, 0), (1 << STATE_BITS) - 1);
#endif
}

void kws_sleep_init(kws_sleep_t *sleep) {
  memset(sleep, 0, sizeof *sleep);
  sleep->hops_left = larger(KWS_QUIET_HOPS, START_HOPS) * ONE;
}

bool kws_sleep_step(kws_sleep_t *sleep, const int16_t *hop) {
  int32_t sums[UNITS]; /* until they are needed, they hold the levels */
  int32_t *const first = sums;
  int32_t *const second = sums + BANDS;
  kws_sleep_levels(sleep, hop, first);
  kws_sleep_levels(sleep, hop + HALF_HOP, second);
  int32_t twice_rise = 0;
  SHORT_LOOP
  for (size_t i = 0; i < BANDS; i++) {
    follow(&sleep->bands[i], first[i], second[i], sleep->values + i);
    twice_rise = larger(twice_rise, sleep->values[i] + sleep->values[BANDS + i]);
  }
  for (size_t i = 0; i < BANDS - 1; i++) {
    sleep->values[(size_t)4 * BANDS + i] =
        (int16_t)(sleep->bands[i + 1].floor - sleep->bands[i].floor);
  }

  kws_sleep_units(sleep->values, sums);
  SHORT_LOOP
  for (size_t i = 0; i < UNITS; i++) {
    sleep->values[INPUTS + i] = activate(sums[i]);
  }
  /* The last row gives the log-odds of speech. */
  const int32_t score = last_row(sleep->values, sums) >> WEIGHT_BITS;

  /* The surer and the longer the speech, the longer it stays awake. */
  const int32_t most = (int32_t)KWS_QUIET_HOPS * ONE;
  /* On a sound that never changes, the network could keep any opinion for ever. */
  if (score > WAKE_SCORE && twice_rise >= 2 * MIN_RISE && sleep->hops_left <= most) {
    const int32_t earned = HOPS_PER_SCORE * (score - WAKE_SCORE);
    sleep->hops_left = smaller(sleep->hops_left + earned, most);
  } else {
    sleep->hops_left = larger(sleep->hops_left - ONE, 0);
  }
  return sleep->hops_left != 0;
}
