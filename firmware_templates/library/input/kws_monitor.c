#include "kws_monitor.h"

enum { WINDOW = KWS_MONITOR_WINDOW_SAMPLES, CLIPPED = 32000 };

static void start_period(kws_monitor_t *monitor) {
  monitor->loudest = 0;
  monitor->quietest = UINT64_MAX;
  monitor->quietest_sum = 0;
  monitor->clipped = 0;
}

static void start_window(kws_monitor_t *monitor) {
  monitor->squares = 0;
  monitor->sum = 0;
  monitor->filled = 0;
}

void kws_monitor_init(kws_monitor_t *monitor) {
  start_period(monitor);
  start_window(monitor);
}

static void end_window(kws_monitor_t *monitor) {
  const int64_t sum = monitor->sum;
  const uint64_t variance = WINDOW * monitor->squares - (uint64_t)(sum * sum);
  if (variance > monitor->loudest) {
    monitor->loudest = variance;
  }
  if (variance < monitor->quietest) {
    monitor->quietest = variance;
    monitor->quietest_sum = monitor->sum;
  }
  start_window(monitor);
}

void kws_monitor_process(kws_monitor_t *monitor, const int16_t *pcm, size_t sample_count) {
  for (size_t i = 0; i < sample_count; i++) {
    const int32_t sample = pcm[i];
    monitor->sum += sample;
    monitor->squares += (uint32_t)(sample * sample);
    if (sample >= CLIPPED || sample <= -CLIPPED) {
      monitor->clipped++;
    }
    if (++monitor->filled == WINDOW) {
      end_window(monitor);
    }
  }
}

/* Walks down from full scale, 2^48, and so needs no logarithm and no division. */
static int16_t to_dbfs(uint64_t variance) {
  enum { HALF_A_DB_DOWN = 58409, ONE_DB_LOSES = 13479 }; /* as ratios of powers, in Q16 */
  uint64_t boundary = (uint64_t)HALF_A_DB_DOWN << 32;
  int16_t dbfs = 0;
  for (; variance < boundary && dbfs > KWS_MONITOR_SILENCE_DBFS; dbfs--) {
    boundary -= (boundary * ONE_DB_LOSES) >> 16;
  }
  return dbfs;
}

bool kws_monitor_read(kws_monitor_t *monitor, kws_levels_t *levels) {
  if (monitor->quietest == UINT64_MAX) {
    return false;
  }
  levels->level_dbfs = to_dbfs(monitor->loudest);
  levels->noise_floor_dbfs = to_dbfs(monitor->quietest);
  levels->dc_offset = (int16_t)(monitor->quietest_sum / WINDOW);
  levels->clipped = monitor->clipped;
  start_period(monitor);
  return true;
}
