/* Equal to the bit to gru_kws.fixed.matcher. */
#include "kws_matcher.h"

static void end_paths(kws_matcher_t *matcher, size_t first_row) {
  for (size_t phrase = 0; phrase < KWS_LEARNED; phrase++) {
    for (size_t row = first_row; row < matcher->templates[phrase].length; row++) {
      matcher->cells[phrase][row] = KWS_UNREACHED;
    }
  }
}

void kws_matcher_reset(kws_matcher_t *matcher) {
  end_paths(matcher, 0);
  matcher->half_done = false;
  matcher->report.label = 0;
  matcher->best.ratio = KWS_WORST_RATIO;
  matcher->best.phrase = matcher->best.hops_ago = 0;
}

static bool has_match(const kws_matcher_t *matcher) {
  return matcher->best.ratio < KWS_WORST_RATIO;
}

static uint32_t best_length(const kws_matcher_t *matcher) {
  return matcher->templates[matcher->best.phrase].length;
}

/* A longer phrase may hold a shorter one, and so wins at a higher ratio. */
static uint32_t to_beat(const kws_matcher_t *matcher, uint32_t length) {
  const uint32_t ratio = matcher->best.ratio;
  if (length >= best_length(matcher) + KWS_LONGER_ROWS) {
    return ratio * 5 / 4;
  }
  return length + KWS_LONGER_ROWS <= best_length(matcher) ? ratio * 4 / 5 : ratio;
}

/* From the noise of a step and of a template. */
static int32_t discount(int32_t heard, int32_t taught) {
  return heard + taught / 2 - 2 * kws_lower(heard, taught);
}

KWS_OUT_OF_LINE void advance(kws_matcher_t *matcher, size_t first, size_t end) {
  kws_operand_t frame;
  kws_to_operand(&matcher->frame, &frame);
  for (size_t phrase = first; phrase < end; phrase++) {
    const kws_template_t *own = &matcher->templates[phrase];
    kws_advance(&frame, own->rows, own->length, discount(matcher->noise, own->noise),
                matcher->cells[phrase], NULL);
  }
}

static void find_best(kws_matcher_t *matcher) {
  for (size_t phrase = 0; phrase < KWS_LEARNED; phrase++) {
    const kws_template_t *own = &matcher->templates[phrase];
    const uint16_t *cells = matcher->cells[phrase];
    if (!own->length) {
      continue;
    }
    const uint32_t ratio = ((uint32_t)cells[own->length - 1] << KWS_RATIO_BITS) / own->limit;
    if (ratio < KWS_WORST_RATIO && (!has_match(matcher) || ratio < to_beat(matcher, own->length))) {
      matcher->best.ratio = (uint16_t)ratio;
      matcher->best.phrase = (uint8_t)phrase;
      matcher->best.hops_ago = 0;
    }
  }
}

/* It also waits for a longer phrase that is on its way to win. */
static bool is_settled(const kws_matcher_t *matcher) {
  const uint32_t steps = matcher->best.hops_ago / KWS_FRAMES_PER_STEP;
  if (steps < KWS_WAIT_STEPS || steps >= KWS_MAX_ROWS) {
    return steps >= KWS_MAX_ROWS;
  }
  for (size_t phrase = 0; phrase < KWS_LEARNED; phrase++) {
    const kws_template_t *rival = &matcher->templates[phrase];
    if (rival->length < best_length(matcher) + KWS_LONGER_ROWS) {
      continue;
    }
    const uint32_t whole = rival->limit * to_beat(matcher, rival->length) >> KWS_RATIO_BITS;
    const uint32_t per_row = whole / rival->length;
    for (uint32_t rows = best_length(matcher); rows <= rival->length; rows++) {
      if (matcher->cells[phrase][rows - 1] < per_row * rows) {
        return false;
      }
    }
  }
  return true;
}

static void report(kws_matcher_t *matcher) {
  const uint32_t ratio = matcher->best.ratio;
  const uint32_t end = matcher->best.hops_ago + 1U + KWS_TAIL_STEPS * KWS_FRAMES_PER_STEP;
  const uint32_t steps = best_length(matcher) + KWS_LATE_STEPS - KWS_TAIL_STEPS;
  const uint32_t under = KWS_WORST_RATIO - (ratio > KWS_BEST_RATIO ? ratio : KWS_BEST_RATIO);
  matcher->report = (kws_match_t){
      .label = kws_learned_labels[matcher->best.phrase],
      .score = (int16_t)(under * INT16_MAX / (KWS_WORST_RATIO - KWS_BEST_RATIO)),
      .start = (uint16_t)(end + steps * KWS_FRAMES_PER_STEP),
      .end = (uint16_t)end,
  };
  if (ratio <= KWS_AT_LIMIT) { /* the paths that heard the same sound end here */
    end_paths(matcher, matcher->best.hops_ago / KWS_FRAMES_PER_STEP + KWS_TAIL_STEPS);
  }
  matcher->best.ratio = KWS_WORST_RATIO;
}

void kws_matcher_hop(kws_matcher_t *matcher, const kws_network_t *network, bool awake,
                     int16_t *scores) {
  matcher->report.label = 0;
  matcher->best.hops_ago++;
  const bool completes = matcher->half_done;
  matcher->half_done = network != NULL;
  if (network) {
    matcher->noise = kws_embed(network, &matcher->frame);
    advance(matcher, 0, KWS_EARLY_PHRASES);
  } else if (completes) {
    advance(matcher, KWS_EARLY_PHRASES, KWS_LEARNED);
    find_best(matcher);
  }
  if (has_match(matcher) && (!awake || (completes && is_settled(matcher)))) {
    report(matcher);
    scores[matcher->report.label] = matcher->report.score;
  }
}
