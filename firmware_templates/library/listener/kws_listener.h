/* One network with its outputs: from the features of each hop to scores. */
#ifndef KWS_LISTENER_H
#define KWS_LISTENER_H

#include <stdbool.h>
#include <stdint.h>

#include "kws_network.h"
#include "kws_tables.h"
#if KWS_PHRASES
#include "kws_decoder.h"
#include "kws_prominence.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  kws_network_t network;
#if KWS_PHRASES
  kws_decoder_t decoder;
  kws_report_t report; /* of the last hop */
  kws_prominence_t prominence;
#endif
  int16_t features[KWS_INPUTS];                         /* a step's frames, oldest first, in Q11 */
  int16_t latest[KWS_WORD_OUTPUTS];                     /* the last step's Q15 probabilities */
  int16_t recent[KWS_SMOOTHING_HOPS][KWS_WORD_OUTPUTS]; /* a ring of those of the last hops */
  int16_t scores[KWS_MAX_LABELS];
  uint8_t oldest;       /* its place in `recent` */
  uint8_t newest_frame; /* its place in `features` */
  uint8_t next_part;    /* of the network's step */
  bool stepped;         /* whether the last hop completed a step of the network */
} kws_listener_t;

/* The search runs when a step of the network is complete, so the two share their memory. */
typedef union {
  kws_network_scratch_t network;
#if KWS_PHRASES
  kws_decoder_scratch_t decoder;
#endif
} kws_listener_scratch_t;

void kws_listener_init(kws_listener_t *listener);

static inline int16_t *kws_listener_frame(kws_listener_t *listener) {
  return listener->features + (size_t)listener->newest_frame * (KWS_INPUTS / KWS_FRAMES_PER_STEP);
}

/* Where to write the features of a hop that is awake. */
static inline int16_t *kws_listener_next_frame(kws_listener_t *listener) {
  listener->newest_frame = (uint8_t)((listener->newest_frame + 1U) % KWS_FRAMES_PER_STEP);
  return kws_listener_frame(listener);
}

/* Writes the scores of a hop. One that is not awake counts as certain silence. */
void kws_listener_hop(kws_listener_t *listener, kws_listener_scratch_t *scratch,
                      const kws_vocabulary_t *vocabulary, bool awake);

/* When the speech behind the last hop's score of a label began and ended, in hops before it.
 * Returns whether the decoder found it; for a trained word, the times are a guess. */
bool kws_listener_span(const kws_listener_t *listener, const kws_vocabulary_t *vocabulary,
                       uint16_t label, int32_t *start, int32_t *end);

#ifdef __cplusplus
}
#endif

#endif
