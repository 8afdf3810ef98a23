/* Equal to the bit to gru_kws.fixed.prominence.
 *
 * Someone who speaks to a device is nearer to it than the television is, whereas a false alarm is
 * as loud as the talk around it. Levels are compared by the loudest hop of each block of 320 ms. */
#include "kws_prominence.h"

#define QUIETEST (INT16_MIN / (1 << KWS_LEVEL_SHIFT))
#define BLOCKS (1 + KWS_MAX_PHRASE_BLOCKS + KWS_BLOCKS_BEFORE)

static int32_t clamp(int32_t value, int32_t low, int32_t high) {
  return value < low ? low : value > high ? high : value;
}

void kws_prominence_init(kws_prominence_t *prominence) {
  for (int block = 0; block < BLOCKS; block++) {
    prominence->peaks[block] = QUIETEST;
  }
  prominence->level = QUIETEST;
  prominence->hops = 0;
  prominence->excused = 0;
}

void kws_prominence_hear(kws_prominence_t *prominence, const int16_t *features) {
  if (features) {
    prominence->level = (int16_t)(features[0] >> KWS_LEVEL_SHIFT);
  }
  if (prominence->hops++ == KWS_BLOCK_HOPS) {
    int16_t newer = QUIETEST;
    for (int block = 0; block < BLOCKS; block++) {
      const int16_t older = prominence->peaks[block];
      prominence->peaks[block] = newer;
      newer = older;
    }
    prominence->hops = 1;
  }
  if (prominence->level > prominence->peaks[0]) {
    prominence->peaks[0] = prominence->level;
  }
  if (prominence->excused) {
    prominence->excused--;
  }
}

static int32_t loudest(const int16_t *peaks, int32_t count) {
  int32_t level = QUIETEST;
  for (int32_t block = 0; block < count; block++) {
    level = peaks[block] > level ? peaks[block] : level;
  }
  return level;
}

uint32_t kws_prominence_cost(kws_prominence_t *prominence, const kws_path_t *path) {
  /* The blocks that the phrase took, at 120 ms per phoneme, and the one that has begun. */
  const int32_t span =
      1 + clamp((3 * path->depth + 7) / 8, KWS_MIN_PHRASE_BLOCKS, KWS_MAX_PHRASE_BLOCKS);
  const int32_t rise =
      loudest(prominence->peaks, span) - loudest(prominence->peaks + span, KWS_BLOCKS_BEFORE);
  const int32_t lacking =
      prominence->excused ? 0 : clamp(KWS_PROMINENCE_LEVELS - rise, 0, KWS_PROMINENCE_LEVELS);
  if (path->cost < path->depth * KWS_WELL_HEARD_COST) {
    prominence->excused = KWS_EXCUSED_BLOCKS * KWS_BLOCK_HOPS + 1;
  }
  const uint32_t cost =
      (uint32_t)(path->cost + KWS_PROMINENCE_COST * lacking / KWS_PROMINENCE_LEVELS);
  return (cost << KWS_LOGIT_TO_COST_SHIFT) / path->depth;
}
