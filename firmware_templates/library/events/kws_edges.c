/* Equal to the bit to gru_kws.fixed.edges. */
#include "kws_edges.h"

#include <stdbool.h>
#include <string.h>

#include "kws_tables.h"

void kws_edges_init(kws_edges_t *edges) {
  edges->newest = 0;
  memset(edges->levels, INT8_MIN, sizeof edges->levels);
}

static bool is_kept(int32_t age) { return (uint32_t)age < KWS_EDGE_HOPS; }

static int32_t level(const kws_edges_t *edges, int32_t age) {
  return edges->levels[(edges->newest + (uint32_t)age) % KWS_EDGE_HOPS];
}

/* The outermost loud hop. With none in reach, as in noise or more talk, `age` stands. */
KWS_OUT_OF_LINE int32_t edge(const kws_edges_t *edges, int32_t least, int32_t age,
                             int32_t outwards) {
  if (!is_kept(age)) {
    return age;
  }
  const int32_t above = level(edges, age) - least;
  const int32_t step = above >= 0 ? outwards : -outwards;
  int32_t beyond = age + step * (KWS_EDGE_REACH_HOPS + 1);
  if (!is_kept(beyond)) {
    beyond = beyond < 0 ? -1 : KWS_EDGE_HOPS;
  }
  KWS_ROLLED
  for (int32_t other = age + step; other != beyond; other += step) {
    if (((level(edges, other) - least) ^ above) < 0) { /* one is loud, and the other is not */
      return above >= 0 ? other - step : other;
    }
  }
  return age;
}

void kws_edges_find(const kws_edges_t *edges, int32_t *start, int32_t *end) {
  const int32_t first = *start - KWS_FRAME_DELAY_HOPS;
  const int32_t last = *end < KWS_FRAME_DELAY_HOPS ? 0 : *end - KWS_FRAME_DELAY_HOPS + 1;
  const int32_t oldest = first < KWS_EDGE_HOPS ? first : KWS_EDGE_HOPS - 1;
  int32_t peak = INT8_MIN;
  KWS_ROLLED
  for (int32_t age = last; age <= oldest; age += 2) {
    peak = level(edges, age) > peak ? level(edges, age) : peak;
  }
  *start = edge(edges, peak - KWS_EDGE_RANGE, first, 1) + KWS_FRAME_DELAY_HOPS;
  *end = edge(edges, peak - KWS_EDGE_RANGE, last, -1) + KWS_FRAME_DELAY_HOPS - 1;
}
