/* Equal to the bit to gru_kws.fixed.sleep, on every core. */
#include "kws_sleep.h"

#include "kws_sleep_filter.h"

enum {
  LEVEL_SAMPLES_LOG2 = 9, /* time constants: 32 ms for the level */
  FLOOR_SAMPLES_LOG2 = 12 /* and 256 ms for the floor */
};

void kws_sleep_init(kws_sleep_t *sleep) {
  /* The first hop pulls the floors down to what it hears. */
  const kws_sleep_t fresh = {{0, INT32_MAX}, {0, INT32_MAX}, 0, KWS_QUIET_HOPS};
  *sleep = fresh;
}

static int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }

/* One hop of an exponential approach, rounded up so that a low floor can still climb. */
KWS_OPERATION int32_t approach(int32_t value, int32_t goal, int samples_log2) {
  return value - (int32_t)(((int64_t)(value - goal) * KWS_HOP_SAMPLES) >> samples_log2);
}

/* Follows a band's sum of magnitudes over a hop. Returns whether it stands out from the floor. */
static bool stands_out(kws_meter_t *meter, int32_t sum) {
  /* Half an LSB a sample keeps the floor off zero, from which it could not rise. */
  const int32_t level = approach(meter->level, 4 * sum + 2 * KWS_HOP_SAMPLES, LEVEL_SAMPLES_LOG2);
  /* The floor drops at once to 6 dB over the level, and climbs by at most 8 dB per second. */
  const int32_t floor = smaller(meter->floor, 2 * level);
  meter->level = level;
  meter->floor = approach(floor, smaller(level, floor + (floor >> 2)), FLOOR_SAMPLES_LOG2);
  return (int64_t)level * 256 > (int64_t)floor * KWS_WAKE_RATIO;
}

bool kws_sleep_step(kws_sleep_t *sleep, const int16_t *hop) {
  int32_t vowels = 0;
  kws_filter_t filter = kws_filter_start(sleep->rising);
  KWS_ROLLED
  for (const int16_t *block = hop; block != hop + KWS_HOP_SAMPLES; block += KWS_SLEEP_BLOCK) {
    const int32_t filtered = kws_filter_block(&filter, block);
    vowels += filtered < 0 ? -filtered : filtered;
  }
  sleep->rising = kws_filter_rising(&filter);

  const bool voiced = stands_out(&sleep->vowels, vowels);
  if (stands_out(&sleep->hiss, kws_filter_hiss(&filter)) || voiced) {
    sleep->hops_left = KWS_QUIET_HOPS;
  } else if (sleep->hops_left) {
    sleep->hops_left--;
  }
  return sleep->hops_left != 0;
}
