/* The MFCC front end: samples in, one vector of Q11 features per hop out. */
#ifndef KWS_FRONTEND_H
#define KWS_FRONTEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kws_frontend_config.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KWS_SIGNAL_SAMPLES (KWS_WINDOW_SAMPLES + KWS_LOOK_BACK_SAMPLES)

typedef struct {
  uint32_t missing; /* samples that the newest hop still lacks */
  /* First differences. The next frame is at the start, and the newest hop at the end. */
  int16_t signal[KWS_SIGNAL_SAMPLES];
  int16_t previous;
  bool started;
} kws_frontend_t;

/* Working memory. It needs no set-up and holds nothing between calls, so it can be shared. */
typedef union {
  int16_t points[KWS_WINDOW_SAMPLES];
  int32_t power[KWS_WINDOW_SAMPLES / 2];
} kws_frontend_scratch_t;

void kws_frontend_init(kws_frontend_t *frontend);

/* Takes samples, at least one, up to the end of the hop. Returns how many it took. */
size_t kws_frontend_take(kws_frontend_t *frontend, const int16_t *pcm, size_t count);

/* Once no samples are missing: writes KWS_FEATURE_COUNT features. */
void kws_frontend_features(const kws_frontend_t *frontend, kws_frontend_scratch_t *scratch,
                           int16_t *features);

/* Makes room for the next hop. */
void kws_frontend_advance(kws_frontend_t *frontend);

#ifdef __cplusplus
}
#endif

#endif
