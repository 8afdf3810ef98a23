/* Finds learned phrases in a stream, by dynamic time warping. */
#ifndef KWS_MATCHER_H
#define KWS_MATCHER_H

#include <stdbool.h>

#include "kws_embedding.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  uint16_t label; /* 0 if the last hop had no report */
  int16_t score;
  uint16_t start, end; /* hops ago */
} kws_match_t;

typedef struct {
  kws_template_t templates[KWS_LEARNED];
  kws_vector_t frame; /* of the last step */
  /* For each row, the cost of the best path that has just reached it. */
  uint16_t cells[KWS_LEARNED][KWS_MAX_ROWS];
  kws_match_t report;
  uint8_t noise;  /* of the last step */
  bool half_done; /* the work of a step is spread over two hops */
  struct {
    uint16_t ratio; /* of its cost to its limit; KWS_WORST_RATIO if there is none */
    uint8_t phrase, hops_ago;
  } best; /* the match that waits to be reported */
} kws_matcher_t;

/* Forgets what was heard, and keeps the templates. */
void kws_matcher_reset(kws_matcher_t *matcher);

/* `network` is NULL unless the hop completed a step. A phrase has a score only in the hop in which
 * it is reported. */
void kws_matcher_hop(kws_matcher_t *matcher, const kws_network_t *network, bool awake,
                     int16_t *scores);

static inline int32_t kws_lower(int32_t a, int32_t b) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT)
  return a - (int32_t)__builtin_arm_usat(a - b, 31); /* else GCC narrows each to 16 bits */
#else
  return a < b ? a : b;
#endif
}

/* Takes the cells of a template one step on, in which a path moves by none, one or two rows. It
 * notes that number for each row in `moves`, unless that is NULL. */
static inline void kws_advance(const kws_operand_t *frame, const kws_vector_t *rows, size_t length,
                               int32_t discount, uint16_t *cells, uint8_t *moves) {
  int32_t products[KWS_MAX_ROWS];
  kws_products(frame, rows, length, products);
  int32_t one_before = 0;
  int32_t skipped = KWS_UNREACHED; /* a path that has passed over the row before */
  KWS_BY_EIGHTS
  for (size_t row = 0; row < length; row++) {
    const int32_t cost = kws_cost(products[row], discount);
    const int32_t own = cells[row];
    const int32_t staying = own - (cost >> 2);
    const int32_t moved = kws_lower(skipped, one_before);
    if (moves) {
      moves[row] = staying <= moved ? 0 : one_before <= skipped ? 1 : 2;
    }
    cells[row] = (uint16_t)(cost + kws_lower(staying, moved));
    skipped = one_before + cost + KWS_SKIP_COST;
    one_before = own;
  }
}

#ifdef __cplusplus
}
#endif

#endif
