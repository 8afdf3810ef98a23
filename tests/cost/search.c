/* Looks for the state and the logits on which a step of the decoder takes longest.
 *
 * arcs.in has the arcs by which the paths came in the first guess. Each round changes the case a
 * little, and keeps the change unless the step got shorter. case.out is the last one, and with a
 * case.in the program runs just that. */
#include "kws_decoder.h"
#include "meters.h"
#include "semihosting.h"

typedef struct {
  kws_decoder_t decoder;
  int16_t logits[KWS_PHONEME_OUTPUTS];
} case_t;

static struct { uint16_t rounds, arc_count, path_count, arcs[KWS_PATHS]; } guess;
static case_t best, tried;
static kws_decoder_t decoder;
static kws_decoder_scratch_t scratch;
static kws_report_t report;

static uint32_t below(uint32_t limit) {
  static uint32_t state = 1;
  state = state * 1664525U + 1013904223U;
  return (state >> 8) % limit;
}

/* No two paths are ever at one node. */
static void place(kws_path_t *path, uint32_t arc) {
  const uint16_t node = kws_own_vocabulary.arcs[arc].target;
  for (size_t i = 0; i < tried.decoder.count; i++) {
    if (tried.decoder.paths[0][i].node == node) {
      return;
    }
  }
  path->arc = (uint16_t)arc;
  path->node = node;
}

static void change(void) {
  kws_decoder_t *own = &tried.decoder;
  kws_path_t *path = below(16) ? &own->paths[0][below(own->count)] : &own->candidate;
  switch (below(12)) {
  case 0:
  case 1:
    place(path, below(guess.arc_count));
    break;
  case 2:
    path->evidence = (int16_t)(1000 - below(KWS_BEAM));
    break;
  case 3:
  case 4:
    path->evidence = (int16_t)(path->evidence + (int32_t)below(33) - 16);
    break;
  case 5:
    path->end = (uint16_t)(own->clock - below(KWS_PAUSE_HOPS));
    break;
  case 6:
    path->depth = (uint8_t)(1 + below(40));
    break;
  case 7:
    path->codes[below(1 + KWS_MAX_SLOTS)] = (uint16_t)below(2);
    break;
  case 8:
    own->candidate_word = (uint8_t)(KWS_FIRST_WORD + below(KWS_WORD_COUNT));
    break;
  default: {
    const uint32_t output = below(KWS_PHONEME_OUTPUTS);
    const int32_t cost = below(2) ? 0 : (int32_t)below(KWS_COST_LIMIT);
    tried.logits[output] = (int16_t)((kws_own_vocabulary.penalties[output] - cost) * 16);
  }
  }
}

static uint32_t ticks(void) {
  decoder = tried.decoder;
  timer_start();
  kws_decoder_step(&decoder, &scratch, &kws_own_vocabulary, tried.logits, &report);
  return timer_stop();
}

/* Every phoneme is heard, and each path leads the one before it. */
static void begin(void) {
  kws_decoder_t *own = &tried.decoder;
  own->clock = 1000;
  for (size_t i = 0; i < guess.path_count; i++) {
    kws_path_t *path = &own->paths[0][own->count++];
    *path = (kws_path_t){.evidence = (int16_t)(1000 + i), .depth = 20, .margin = UINT8_MAX};
    path->end = (uint16_t)(own->clock - KWS_WORD_PAUSE_HOPS + KWS_FRAMES_PER_STEP);
    place(path, guess.arcs[i]);
  }
  own->candidate = own->paths[0][0];
  own->candidate_word = KWS_FIRST_WORD;
  for (size_t i = 0; i < KWS_PHONEME_OUTPUTS; i++) {
    tried.logits[i] = (int16_t)(kws_own_vocabulary.penalties[i] * 16);
  }
}

int main(void) {
  const int given = host_open("case.in", HOST_READ);
  if (given >= 0) {
    host_read(given, &tried, sizeof tried);
    kws_decoder_step(&tried.decoder, &scratch, &kws_own_vocabulary, tried.logits, &report);
    return 0;
  }
  host_read(host_open("arcs.in", HOST_READ), &guess, sizeof guess);
  begin();
  uint32_t most = 0;
  for (size_t round = 0; round < guess.rounds; round++) {
    const uint32_t taken = ticks();
    if (taken >= most) {
      most = taken;
      best = tried;
    }
    tried = best;
    for (uint32_t changes = 1 + below(3); changes; changes--) {
      change();
    }
  }
  host_write(host_open("case.out", HOST_WRITE), &best, sizeof best);
  return 0;
}
