/* Equal to the bit to gru_kws.fixed.decoder, which explains the search.
 *
 * A step looks at each way in which its paths can go on, twice at most, and keeps KWS_PATHS of
 * them. So its time has a bound that depends on the graph alone. */
#include "kws_decoder.h"

#include <stddef.h>
#include <string.h>

#define BLANK 0
#define BUCKETS (KWS_BEAM >> KWS_BUCKET_SHIFT)
#define CODES (1 + KWS_MAX_SLOTS)

static int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }
static int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }

void kws_decoder_init(kws_decoder_t *decoder) {
  memset(&decoder->candidate, 0, sizeof *decoder - offsetof(kws_decoder_t, candidate));
}

static int32_t leaving(const kws_vocabulary_t *vocabulary, const kws_path_t *path) {
  return vocabulary->nodes[path->node + 1].first_arc - vocabulary->nodes[path->node].first_arc;
}

static bool is_between_words(const kws_vocabulary_t *vocabulary, const kws_path_t *path) {
  return vocabulary->arcs[path->arc].word_end != 0;
}

static int32_t hops_since(const kws_decoder_t *decoder, uint16_t time) {
  return (uint16_t)(decoder->clock - time);
}

/* What a step works with. */
typedef struct {
  const kws_vocabulary_t *vocabulary;
  kws_path_t *first, *end; /* of the new paths */
  int32_t best;            /* the most evidence before this step */
  int32_t most_gain;       /* the filler's cost and the insertion bonus */
  int32_t limit;           /* how far behind the best a path may be */
  int32_t cut, spare;      /* from this far behind, only so many more are kept */
  uint16_t clock;
  uint8_t costs[KWS_PHONEME_OUTPUTS];
} step_t;

static int32_t output_of(const int16_t *logits, size_t output) {
  return (logits[output] >> KWS_LOGIT_TO_COST_SHIFT) - kws_penalties[output];
}

static void step_costs(const int16_t *logits, uint8_t *costs) {
  int32_t top = output_of(logits, BLANK);
  for (size_t i = 1; i < KWS_PHONEME_OUTPUTS; i++) {
    top = larger(top, output_of(logits, i));
  }
  for (size_t i = 0; i < KWS_PHONEME_OUTPUTS; i++) {
    costs[i] = (uint8_t)smaller(top - output_of(logits, i), KWS_COST_LIMIT);
  }
}

static int32_t arc_cost(const step_t *step, const kws_arc_t *arc) {
  return smaller(step->costs[arc->phoneme], step->costs[arc->alternative]);
}

/* A path that stays where it is pays for a blank, or for more of its last phoneme. It also goes
 * without the insertion bonus. */
static int32_t stay_loss(const step_t *step, const kws_path_t *path) {
  const int32_t again = arc_cost(step, &step->vocabulary->arcs[path->arc]);
  return smaller(again, step->costs[BLANK]) + KWS_INSERTION_BONUS;
}

/* Ranks the ways to go on by a histogram, and finds where KWS_PATHS of them are reached. */
KWS_OUT_OF_LINE void find_cut(step_t *step, const kws_path_t *path, const kws_path_t *root) {
  uint16_t counts[BUCKETS + ((KWS_COST_LIMIT + KWS_INSERTION_BONUS) >> KWS_BUCKET_SHIFT) + 1] = {0};
  const kws_vocabulary_t *vocabulary = step->vocabulary;
  for (; path <= root; path++) {
    const int32_t behind = step->best - path->evidence;
    if (behind >= step->limit) {
      continue;
    }
    if (path != root) {
      counts[(behind + stay_loss(step, path)) >> KWS_BUCKET_SHIFT]++;
    }
    const kws_arc_t *arc = vocabulary->arcs + vocabulary->nodes[path->node].first_arc;
    for (const kws_arc_t *end = arc + leaving(vocabulary, path); arc != end; arc++) {
      counts[(behind + arc_cost(step, arc)) >> KWS_BUCKET_SHIFT]++;
    }
  }
  int32_t bucket = 0;
  for (; bucket < BUCKETS && counts[bucket] <= step->spare; bucket++) {
    step->spare -= counts[bucket];
  }
  step->cut = bucket << KWS_BUCKET_SHIFT;
  step->limit = smaller(step->limit, (bucket + 1) << KWS_BUCKET_SHIFT);
}

/* Keeps the better path in `kept`, or the first of equals. Returns whether that is the other. */
static bool merge(kws_path_t *kept, const kws_path_t *other, bool same_word) {
  bool same = same_word;
  for (size_t i = 0; same && i < CODES; i++) {
    same = kept->codes[i] == other->codes[i];
  }
  const bool replaces = other->evidence > kept->evidence;
  const kws_path_t *loser = replaces ? kept : other;
  const kws_path_t *winner = replaces ? other : kept;
  const int32_t lead = winner->evidence - loser->evidence + (same ? loser->margin : 0);
  const uint8_t margin = (uint8_t)smaller(winner->margin, lead);
  if (replaces) {
    *kept = *other;
  }
  kept->margin = margin;
  return replaces;
}

/* At the end of a word, its excess cost is noted, and its slot gets its addend. */
static void move(const step_t *step, kws_path_t *path, const kws_arc_t *arc) {
  path->arc = (uint16_t)(arc - step->vocabulary->arcs);
  path->node = arc->target;
  path->end = step->clock;
  path->depth = (uint8_t)smaller(path->depth + 1, UINT8_MAX);
  if (arc->word_end) {
    const kws_word_end_t *word = &step->vocabulary->word_ends[arc->word_end];
    const int32_t excess = path->word_cost - word->length * KWS_WORD_COST;
    path->worst_word = (uint16_t)larger(path->worst_word, excess);
    path->word_cost = 0;
    path->codes[word->code] = (uint16_t)(path->codes[word->code] + word->addend);
  }
}

/* Adds a path that takes `arc`, or with NULL stays where it is, unless the cut leaves it out. */
KWS_OUT_OF_LINE void extend(step_t *step, const kws_path_t *from, const kws_arc_t *arc,
                            int32_t loss) {
  if (step->best - from->evidence + loss >= step->cut) {
    if (!step->spare) {
      step->limit = step->cut;
      return;
    }
    step->spare--;
  }
  kws_path_t *path = step->end;
  *path = *from;
  const int32_t cost = arc ? loss : loss - KWS_INSERTION_BONUS;
  path->evidence = smaller(path->evidence + step->most_gain - loss, KWS_MOST_EVIDENCE);
  path->cost = (uint16_t)smaller(path->cost + cost, KWS_MOST_EVIDENCE);
  path->word_cost = (uint16_t)smaller(path->word_cost + cost, KWS_MOST_EVIDENCE);
  if (arc) {
    move(step, path, arc);
  }
  const uint16_t node = path->node;
  kws_path_t *met = step->first;
  while (met->node != node) {
    met++;
  }
  if (met == path) {
    step->end++;
  } else {
    merge(met, path, true);
  }
}

KWS_OUT_OF_LINE void advance(kws_decoder_t *decoder, step_t *step) {
  const kws_vocabulary_t *vocabulary = step->vocabulary;
  kws_path_t *const paths = decoder->paths[decoder->current];
  kws_path_t *const root = paths + decoder->count;
  *root = (kws_path_t){.evidence = -decoder->lead_in,
                       .cost = decoder->lead_in,
                       .start = decoder->clock,
                       .margin = UINT8_MAX};
  int32_t ways = decoder->count;
  step->best = root->evidence;
  for (const kws_path_t *path = paths; path <= root; path++) {
    step->best = larger(step->best, path->evidence);
    ways += leaving(vocabulary, path);
  }
  step->limit = step->cut = smaller(step->best + step->most_gain - KWS_LEAST_EVIDENCE, KWS_BEAM);
  step->spare = KWS_PATHS;
  if (ways > KWS_PATHS) {
    find_cut(step, paths, root);
  }

  decoder->current ^= 1U;
  step->first = step->end = decoder->paths[decoder->current];
  for (const kws_path_t *path = paths; path <= root; path++) {
    const int32_t behind = step->best - path->evidence;
    if (path != root && behind + stay_loss(step, path) < step->limit) {
      extend(step, path, NULL, stay_loss(step, path));
    }
    const kws_arc_t *arc = vocabulary->arcs + vocabulary->nodes[path->node].first_arc;
    for (const kws_arc_t *end = arc + leaving(vocabulary, path); arc != end; arc++) {
      const int32_t cost = arc_cost(step, arc);
      if (behind + cost < step->limit) {
        extend(step, path, arc, cost);
      }
    }
  }
  decoder->count = (uint8_t)(step->end - step->first);
}

/* Whether a path began before the candidate ended. */
static bool overlaps(const kws_decoder_t *decoder, const kws_path_t *path, uint16_t end) {
  return hops_since(decoder, path->start) >= hops_since(decoder, end);
}

/* A path that began after the candidate ended is the next phrase, and waits its turn. */
static void nominate(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary) {
  const bool had_one = decoder->candidate_word != 0;
  const uint16_t end = decoder->candidate.end;
  const kws_path_t *path = decoder->paths[decoder->current];
  for (const kws_path_t *last = path + decoder->count; path != last; path++) {
    const size_t row = vocabulary->nodes[path->node].ending;
    if (!row || path->cost >= KWS_MOST_COST_PER_PHONEME * path->depth ||
        (had_one && !overlaps(decoder, path, end))) {
      continue;
    }
    const uint16_t *ending = vocabulary->endings + row * (2U + vocabulary->slot_count);
    kws_path_t complete = *path;
    for (size_t i = 0; i <= vocabulary->slot_count; i++) {
      complete.codes[i] = (uint16_t)(complete.codes[i] + ending[1 + i]);
    }
    if (!decoder->candidate_word) {
      decoder->candidate = complete;
    } else if (!merge(&decoder->candidate, &complete, decoder->candidate_word == ending[0])) {
      continue;
    }
    decoder->candidate_word = (uint8_t)ending[0];
    decoder->unfinished = KWS_LEAST_EVIDENCE;
  }
}

/* Whether the candidate must wait for this unfinished path. */
static bool may_win(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                    const kws_path_t *path) {
  const kws_path_t *candidate = &decoder->candidate;
  const int32_t lead = path->evidence - candidate->evidence;
  const bool recent = hops_since(decoder, path->end) <= KWS_WAIT_HOPS;
  if (path->depth >= candidate->depth) {
    decoder->unfinished = (int16_t)larger(decoder->unfinished, path->evidence);
    const int32_t beam = leaving(vocabulary, candidate) ? KWS_SENTENCE_BEAM : KWS_WORD_BEAM;
    if (lead > -beam && (recent || is_between_words(vocabulary, path))) {
      return true;
    }
  }
  return lead > (recent ? -KWS_WORD_BEAM : KWS_UNFINISHED_LEAD);
}

static kws_doubt_t doubt_of(const kws_decoder_t *decoder) {
  const kws_path_t *candidate = &decoder->candidate;
  if (candidate->codes[0]) {
    return KWS_NEAR_MISS;
  }
  if (decoder->unfinished - candidate->evidence > KWS_UNFINISHED_LEAD) {
    return KWS_MORE_SPEECH;
  }
  const int32_t slack =
      smaller(candidate->depth * KWS_SLACK_PER_PHONEME, KWS_MOST_SLACK_FOR_LENGTH);
  if (candidate->worst_word > KWS_WORD_SLACK + slack ||
      candidate->cost > candidate->depth * KWS_SENTENCE_COST + KWS_SENTENCE_SLACK) {
    return KWS_UNCLEAR_WORD;
  }
  return candidate->margin < KWS_LEAST_MARGIN ? KWS_CLOSE_CALL : KWS_SURE;
}

static void drop(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                 bool (*is_over)(const kws_decoder_t *, const kws_vocabulary_t *,
                                 const kws_path_t *)) {
  kws_path_t *const paths = decoder->paths[decoder->current];
  kws_path_t *kept = paths;
  for (const kws_path_t *path = paths; path != paths + decoder->count; path++) {
    if (!is_over(decoder, vocabulary, path)) {
      if (kept != path) {
        *kept = *path;
      }
      kept++;
    }
  }
  decoder->count = (uint8_t)(kept - paths);
}

static bool waited_too_long(const kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                            const kws_path_t *path) {
  const int32_t pause = hops_since(decoder, path->end);
  return pause > KWS_WORD_PAUSE_HOPS && (pause > KWS_PAUSE_HOPS || !leaving(vocabulary, path) ||
                                         !is_between_words(vocabulary, path));
}

static bool is_used_up(const kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                       const kws_path_t *path) {
  (void)vocabulary;
  return overlaps(decoder, path, decoder->candidate.end);
}

/* Reports the candidate unless a path may still beat it. The speech that it explains is used up. */
static void report_if_due(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                          kws_report_t *report) {
  bool waits = false;
  const kws_path_t *path = decoder->paths[decoder->current];
  for (const kws_path_t *last = path + decoder->count; path != last; path++) {
    if (overlaps(decoder, path, decoder->candidate.end) && leaving(vocabulary, path)) {
      waits |= may_win(decoder, vocabulary, path);
    }
  }
  if (waits) {
    return;
  }
  report->path = decoder->candidate;
  report->path.start = (uint16_t)hops_since(decoder, decoder->candidate.start);
  report->path.end = (uint16_t)hops_since(decoder, decoder->candidate.end);
  report->word = decoder->candidate_word;
  report->doubt = (uint8_t)doubt_of(decoder);
  drop(decoder, vocabulary, is_used_up);
  decoder->candidate_word = 0;
  decoder->lead_in = 0;
}

void kws_decoder_step(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                      const int16_t *logits, kws_report_t *report) {
  const int32_t hops = logits ? KWS_FRAMES_PER_STEP : 1;
  int32_t lead_in = decoder->lead_in - hops * KWS_LEAD_IN_FALL;
  decoder->clock = (uint16_t)(decoder->clock + hops);
  decoder->spoke = false;
  drop(decoder, vocabulary, waited_too_long);
  if (logits) {
    step_t step;
    step_costs(logits, step.costs);
    step.vocabulary = vocabulary;
    step.clock = decoder->clock;
    step.most_gain = smaller(step.costs[BLANK], KWS_FILLER_COST) + KWS_INSERTION_BONUS;
    advance(decoder, &step);
    nominate(decoder, vocabulary);
    decoder->spoke = step.costs[BLANK] != 0;
    lead_in += step.costs[BLANK];
  }
  decoder->lead_in = (uint8_t)larger(smaller(lead_in, KWS_LEAD_IN_COST), 0);
  if (decoder->candidate_word) {
    report_if_due(decoder, vocabulary, report);
  }
}

uint16_t kws_decoder_begun(const kws_decoder_t *decoder) {
  int32_t oldest = 0;
  for (size_t i = 0; i <= decoder->count; i++) {
    const bool is_path = i < decoder->count;
    const kws_path_t *path = is_path ? &decoder->paths[decoder->current][i] : &decoder->candidate;
    if ((is_path || decoder->candidate_word) && path->evidence > KWS_UNFINISHED_LEAD) {
      oldest = larger(oldest, hops_since(decoder, path->start));
    }
  }
  return (uint16_t)oldest;
}
