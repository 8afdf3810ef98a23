/* Two networks behind one front end. That of the wake phrase always listens. That of the commands
 * runs only in the wake window: it starts where the wake phrase ended, and stays that far behind
 * the microphone until sleep lets it catch up. */
#ifndef KWS_CASCADE_H
#define KWS_CASCADE_H

#include <stdbool.h>
#include <stdint.h>

#include "kws_detector.h"
#include "kws_listener.h"
#include "kws_waker_listener.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  kws_waker_listener_t wake;
  kws_waker_listener_scratch_t scratch;
  int16_t past[KWS_LONGEST_LAG + 1][KWS_FEATURE_COUNT]; /* a ring of the last hops' features */
  uint8_t newest;                                       /* its place in `past` */
  uint8_t stored;                                       /* since the last sleep */
  uint8_t lag;                                          /* of the command network, in hops */
  uint8_t first_lag;                                    /* once it restarts */
  bool running;
  bool restarts; /* in the next hop, so that the wake phrase's score can still be read */
} kws_cascade_t;

/* What the command network starts from: with zeros, it would often miss a word that comes at once.
 */
extern const kws_network_t kws_resting_network;

void kws_cascade_init(kws_cascade_t *cascade, kws_listener_t *commands);

/* Where to write the features of a hop that is awake. */
int16_t *kws_cascade_next_frame(kws_cascade_t *cascade);

/* Writes the scores of both networks among those of `commands`. */
void kws_cascade_hop(kws_cascade_t *cascade, kws_listener_t *commands,
                     kws_listener_scratch_t *scratch, const kws_vocabulary_t *vocabulary,
                     const kws_detector_t *detector, bool awake);

/* As kws_listener_span, for a label of either network. Only a command counts as decoded. */
bool kws_cascade_span(const kws_cascade_t *cascade, const kws_listener_t *commands,
                      const kws_vocabulary_t *vocabulary, uint16_t label, int32_t *start,
                      int32_t *end);

/* Starts the command network at the quietest frame near the end of a wake phrase, which was about
 * so many hops ago. */
void kws_cascade_wake(kws_cascade_t *cascade, int32_t hops_ago);

#ifdef __cplusplus
}
#endif

#endif
