/* Moves an event's start and end to where the sound rose and fell. */
#ifndef KWS_EDGES_H
#define KWS_EDGES_H

#include <stdint.h>

#include "kws_config.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KWS_EDGE_HOPS 128

typedef struct {
  uint8_t newest;               /* its place in `levels`, but for the top bit */
  int8_t levels[KWS_EDGE_HOPS]; /* a ring, in which older hops come later */
} kws_edges_t;

void kws_edges_init(kws_edges_t *edges);

/* Takes the features of each hop, or NULL while asleep. */
static inline void kws_edges_hear(kws_edges_t *edges, const int16_t *features) {
  int32_t level = INT8_MIN;
  if (features) {
    const int32_t tilt = KWS_FEATURE_COUNT > 1 ? features[1] : 0;
    const int32_t arch = KWS_FEATURE_COUNT > 2 ? features[2] : 0;
    level = (4 * features[0] + (tilt < 0 ? -2 * tilt : tilt) + arch) >> 10;
    level = level < INT8_MIN ? INT8_MIN : level > INT8_MAX ? INT8_MAX : level;
  }
  edges->levels[--edges->newest % KWS_EDGE_HOPS] = (int8_t)level;
}

/* Corrects the network's estimates of how many hops ago a phrase started and ended. */
void kws_edges_find(const kws_edges_t *edges, int32_t *start, int32_t *end);

#ifdef __cplusplus
}
#endif

#endif
