/* What the microphone delivers: level, noise floor, DC offset and clipping.
 *
 * Give it the samples that kws_process gets, and read it every few seconds. */
#ifndef KWS_MONITOR_H
#define KWS_MONITOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Levels are the RMS of a window of 32 ms, without its DC, in whole decibels below 32768. */
#define KWS_MONITOR_WINDOW_SAMPLES 512
/* The lowest level that is reported. It means that the samples hardly change at all. */
#define KWS_MONITOR_SILENCE_DBFS (-100)

typedef struct {
  int16_t level_dbfs;       /* of the loudest window */
  int16_t noise_floor_dbfs; /* of the quietest window */
  int16_t dc_offset;        /* the mean of the quietest window */
  uint32_t clipped;         /* samples within 0.2 dB of full scale */
} kws_levels_t;

/* Only the library writes its fields. */
typedef struct {
  uint64_t squares; /* of the current window */
  int32_t sum;
  uint32_t filled;
  uint64_t loudest, quietest; /* variances, times the window's length squared */
  int32_t quietest_sum;
  uint32_t clipped;
} kws_monitor_t;

void kws_monitor_init(kws_monitor_t *monitor);

void kws_monitor_process(kws_monitor_t *monitor, const int16_t *pcm, size_t sample_count);

/* Gives the levels since the last read. Returns false, and changes nothing, if no window has ended
 * since then: no audio is arriving. */
bool kws_monitor_read(kws_monitor_t *monitor, kws_levels_t *levels);

#ifdef __cplusplus
}
#endif

#endif
