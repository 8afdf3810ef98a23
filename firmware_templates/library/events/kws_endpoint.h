/* Finds where the user stops speaking, by the outputs of the network that always listens. */
#ifndef KWS_ENDPOINT_H
#define KWS_ENDPOINT_H

#include <stdbool.h>
#include <stdint.h>

#include "kws_config.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Rounded up. */
#define KWS_HOPS_OF(ms)                                                                            \
  ((uint16_t)(((ms) * (KWS_SAMPLE_RATE / 1000U) + KWS_HOP_SAMPLES - 1) / KWS_HOP_SAMPLES))

/* All are hops. */
typedef struct {
  uint16_t pause, patience, longest;
  uint16_t age;         /* since it began to wait */
  uint16_t deaf;        /* in which the network still tells of what came before */
  uint16_t heard;       /* with speech */
  uint16_t first, last; /* how long ago it heard the first and the last of them */
} kws_endpoint_t;

/* What the network gives as its sign of speech. A phoneme is the sharper one. */
typedef enum { KWS_BY_PHONEMES, KWS_BY_SILENCE } kws_sign_t;

/* With KWS_BY_SILENCE, a hop has speech if its score for silence is under this. */
#define KWS_SILENT_SCORE 31500

void kws_endpoint_init(kws_endpoint_t *endpoint, kws_sign_t sign, uint16_t pause, uint16_t patience,
                       uint16_t longest);

/* Takes a hop in which the device itself speaks, which counts for nothing. */
void kws_endpoint_skip(kws_endpoint_t *endpoint, kws_sign_t sign);

/* Takes any other hop. If the wait is over, it returns true, with how many hops ago the speech
 * started and ended. Both are 0 if there was none. */
bool kws_endpoint_step(kws_endpoint_t *endpoint, kws_sign_t sign, bool speech, int32_t *start,
                       int32_t *end);

#ifdef __cplusplus
}
#endif

#endif
