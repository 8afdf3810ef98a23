/* Charges a phrase that is no louder than what came before it. */
#ifndef KWS_PROMINENCE_H
#define KWS_PROMINENCE_H

#include <stdint.h>

#include "kws_decoder.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int16_t peaks[1 + KWS_MAX_PHRASE_BLOCKS + KWS_BLOCKS_BEFORE]; /* of each block, newest first */
  int16_t level;                                                /* of the last hop that was awake */
  uint16_t hops;                                                /* in the newest block */
  uint16_t excused; /* hops for which a phrase need not be louder */
} kws_prominence_t;

void kws_prominence_init(kws_prominence_t *prominence);

/* Takes the features of each hop, or NULL while asleep, when the level counts as unchanged. */
void kws_prominence_hear(kws_prominence_t *prominence, const int16_t *features);

/* The cost per phoneme, in Q8 nats, of a phrase that is reported in this hop. */
uint32_t kws_prominence_cost(kws_prominence_t *prominence, const kws_path_t *path);

#ifdef __cplusplus
}
#endif

#endif
