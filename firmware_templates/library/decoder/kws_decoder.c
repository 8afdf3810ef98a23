/* Equal to the bit to gru_kws.fixed.decoder, which explains the search.
 *
 * A step looks at each way in which its paths can go on, twice at most, and keeps KWS_PATHS of
 * them. So its time has a bound that depends on the graph alone. gru_kws.codegen.search_cost holds
 * the cycles of each loop below, and must follow any change to them. */
#include "kws_decoder.h"

#include <stddef.h>
#include <string.h>

#define BLANK 0
#define BUCKETS (KWS_BEAM >> KWS_BUCKET_SHIFT)
#define CODES (1 + KWS_MAX_SLOTS)
#define STAYS UINT16_MAX /* in place of an arc */
/* The evidence of a path that is over. It is so far behind that it counts for nothing. */
#define OVER INT16_MIN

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

typedef kws_way_t way_t;
typedef kws_decoder_scratch_t step_t;

/* Being volatile, it does not become a call of memset, which small C libraries do byte by byte. */
static void clear(volatile kws_ranks_t *table, size_t bytes) {
  for (size_t i = 0; i < (bytes + 31) / 32; i++) {
    table->words[i][0] = 0, table->words[i][1] = 0, table->words[i][2] = 0;
    table->words[i][3] = 0, table->words[i][4] = 0, table->words[i][5] = 0;
    table->words[i][6] = 0, table->words[i][7] = 0;
  }
}

static int32_t output_of(const int16_t *logits, const int8_t *penalties, size_t output) {
  return (logits[output] >> KWS_LOGIT_TO_COST_SHIFT) - penalties[output];
}

KWS_OUT_OF_LINE void step_costs(const int16_t *restrict logits, const int8_t *restrict penalties,
                                uint8_t *restrict costs) {
  int32_t top = INT16_MIN;
  KWS_BY_EIGHTS
  for (size_t i = 0; i < KWS_PHONEME_OUTPUTS; i++) {
    top = larger(top, output_of(logits, penalties, i));
  }
  KWS_BY_EIGHTS
  for (size_t i = 0; i < KWS_PHONEME_OUTPUTS; i++) {
    costs[i] = (uint8_t)smaller(top - output_of(logits, penalties, i), KWS_COST_LIMIT);
  }
}

static int32_t arc_cost(const step_t *step, const kws_arc_t *arc) {
  return smaller(step->costs[arc->phoneme], step->costs[arc->alternative]);
}

/* A path that stays where it is pays for a blank, or for more of its last phoneme. It also goes
 * without the insertion bonus. */
static int32_t stay_cost(const step_t *step, const kws_arc_t *last) {
  return smaller(arc_cost(step, last), step->costs[BLANK]);
}

/* Ranks the ways to go on by a histogram, and finds where KWS_PATHS of them are reached. */
KWS_OUT_OF_LINE void find_cut(step_t *step, const kws_vocabulary_t *vocabulary,
                              const kws_path_t *path, const kws_path_t *root) {
  const kws_node_t *const nodes = vocabulary->nodes;
  const kws_arc_t *const arcs = vocabulary->arcs;
  clear(&step->table, sizeof step->table.counts);
  for (; path <= root; path++) {
    const int32_t behind = step->best - path->evidence;
    if (behind >= step->limit) {
      continue;
    }
    const kws_node_t *node = nodes + path->node;
    const kws_arc_t *arc = arcs + node[0].first_arc;
    const kws_arc_t *const end = arcs + node[1].first_arc;
    if (path != root) {
      const int32_t loss = stay_cost(step, arcs + path->arc) + KWS_INSERTION_BONUS;
      step->table.counts[(behind + loss) >> KWS_BUCKET_SHIFT]++;
    }
    for (; arc != end; arc++) {
      step->table.counts[(behind + arc_cost(step, arc)) >> KWS_BUCKET_SHIFT]++;
    }
  }
  const uint16_t *const counts = step->table.counts;
  const uint16_t *count = counts;
  int32_t spare = KWS_PATHS;
  for (; count < counts + BUCKETS - 3; count += 4) {
    const int32_t four = count[0] + count[1] + count[2] + count[3];
    if (four > spare) {
      break;
    }
    spare -= four;
  }
  for (; count < counts + BUCKETS && *count <= spare; count++) {
    spare -= *count;
  }
  step->spare = spare;
  step->cut = (int32_t)(count - counts) << KWS_BUCKET_SHIFT;
  step->limit = smaller(step->limit, step->cut + (1 << KWS_BUCKET_SHIFT));
}

/* Lists a way that is so far behind the best, unless the cut leaves it out. */
static inline way_t *admit(step_t *step, way_t *way, int32_t behind, way_t chosen) {
  if (behind >= step->cut && !step->spare--) {
    step->limit = step->cut;
    return way;
  }
  way->arc = chosen.arc;
  way->path = chosen.path;
  way->cost = chosen.cost;
  return way + 1;
}

/* Lists the ways that the cut leaves, and returns their end. */
KWS_OUT_OF_LINE const way_t *choose(step_t *step, const kws_vocabulary_t *vocabulary,
                                    const kws_path_t *path, size_t root) {
  const kws_arc_t *const arcs = vocabulary->arcs;
  way_t *way = step->ways;
  for (size_t i = 0; i <= root; i++, path++) {
    const int32_t behind = step->best - path->evidence;
    if (behind >= step->limit) {
      continue;
    }
    if (i != root) {
      const int32_t cost = stay_cost(step, arcs + path->arc);
      const int32_t total = behind + cost + KWS_INSERTION_BONUS;
      if (total < step->limit) {
        way = admit(step, way, total, (way_t){STAYS, (uint8_t)i, (uint8_t)cost});
      }
    }
    const kws_node_t *node = vocabulary->nodes + path->node;
    const size_t end = node[1].first_arc;
    for (size_t arc = node[0].first_arc; arc != end; arc++) {
      const int32_t cost = arc_cost(step, arcs + arc);
      if (behind + cost < step->limit) {
        way = admit(step, way, behind + cost, (way_t){(uint16_t)arc, (uint8_t)i, (uint8_t)cost});
      }
    }
  }
  return way;
}

/* The margin of the better of two paths that meet, if the second has this lead over the first. */
static inline int32_t margin_of(int32_t first, int32_t second, int32_t lead, bool same_meaning) {
  return lead > 0 ? smaller(second, (same_meaning ? first : 0) + lead)
                  : smaller(first, (same_meaning ? second : 0) - lead);
}

/* Keeps the better path in `kept`, or the first of equals. */
static void merge(kws_path_t *kept, const kws_path_t *other) {
  bool same = true;
  for (size_t i = 0; same && i < CODES; i++) {
    same = kept->codes[i] == other->codes[i];
  }
  const int32_t lead = other->evidence - kept->evidence;
  const int32_t margin = margin_of(kept->margin, other->margin, lead, same);
  if (lead > 0) {
    *kept = *other;
  }
  kept->margin = (uint8_t)margin;
}

/* At the end of a word, its excess cost is noted, and its slot gets its addend. */
static void move(const kws_vocabulary_t *vocabulary, kws_path_t *path, size_t number) {
  const kws_arc_t *arc = vocabulary->arcs + number;
  path->arc = (uint16_t)number;
  path->node = arc->target;
  path->depth = (uint8_t)smaller(path->depth + 1, UINT8_MAX);
  if (arc->word_end) {
    const kws_word_end_t *word = &vocabulary->word_ends[arc->word_end];
    const int32_t excess = path->word_cost - word->length * KWS_WORD_COST;
    path->worst_word = (uint16_t)larger(path->worst_word, excess);
    path->word_cost = 0;
    path->codes[word->code] = (uint16_t)(path->codes[word->code] + word->addend);
  }
}

/* Makes a new path of each way, and merges those that meet at a node. */
KWS_OUT_OF_LINE void extend(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                            step_t *step, const way_t *end) {
  const kws_path_t *const old = decoder->paths[decoder->current];
  decoder->current ^= 1U;
  kws_path_t *const paths = decoder->paths[decoder->current];
  kws_path_t *path = paths;
  size_t count = 0;
  clear(&step->table, sizeof step->table.newest);
  for (const way_t *way = step->ways; way != end; way++) {
    *path = old[way->path];
    const int32_t cost = way->cost;
    int32_t evidence = path->evidence + step->max_gain - cost;
    path->cost = (uint16_t)smaller(path->cost + cost, KWS_MAX_EVIDENCE);
    path->word_cost = (uint16_t)smaller(path->word_cost + cost, KWS_MAX_EVIDENCE);
    if (way->arc == STAYS) {
      evidence -= KWS_INSERTION_BONUS;
    } else {
      path->end = decoder->clock;
      move(vocabulary, path, way->arc);
    }
    path->evidence = (int16_t)smaller(evidence, KWS_MAX_EVIDENCE);

    const size_t node = path->node;
    const uint8_t newest = step->table.newest[node % KWS_NODE_CHAINS];
    size_t met = newest;
    while (met && paths[met - 1].node != node) {
      met = step->older[met];
    }
    if (met) {
      merge(&paths[met - 1], path);
    } else {
      step->older[++count] = newest;
      step->table.newest[node % KWS_NODE_CHAINS] = (uint8_t)count;
      path++;
    }
  }
  decoder->count = (uint8_t)count;
}

/* Ends the paths that have waited too long for their next phoneme. Returns the most evidence of
 * the others and the root, and counts the ways in which all of them could go on. */
KWS_OUT_OF_LINE int32_t expire(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                               int32_t *ways) {
  const uint16_t clock = decoder->clock;
  int32_t best = OVER;
  int32_t sum = decoder->count + vocabulary->nodes[1].first_arc;
  kws_path_t *path = decoder->paths[decoder->current];
  for (const kws_path_t *last = path + decoder->count; path != last; path++) {
    const int32_t pause = (uint16_t)(clock - path->end);
    const int32_t arcs = leaving(vocabulary, path);
    if (pause > KWS_WORD_PAUSE_HOPS &&
        (pause > KWS_PAUSE_HOPS || !arcs || !is_between_words(vocabulary, path))) {
      path->evidence = OVER;
    } else {
      best = larger(best, path->evidence);
      sum += arcs;
    }
  }
  if (best == OVER) {
    decoder->count = 0;
  }
  *ways = sum;
  return larger(best, -decoder->lead_in);
}

/* Each path stays where it is or takes an arc, and a new one may leave the root. Returns the cost
 * of the blank. */
KWS_OUT_OF_LINE int32_t advance(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                                step_t *step, const int16_t *logits, int32_t best, int32_t ways) {
  kws_path_t *const paths = decoder->paths[decoder->current];
  kws_path_t *const root = paths + decoder->count;
  *root = (kws_path_t){.evidence = (int16_t)-decoder->lead_in,
                       .cost = decoder->lead_in,
                       .start = decoder->clock,
                       .margin = UINT8_MAX};

  step_costs(logits, vocabulary->penalties, step->costs);
  step->best = best;
  step->max_gain = smaller(step->costs[BLANK], vocabulary->filler_cost) + KWS_INSERTION_BONUS;
  step->limit = step->cut = smaller(best + step->max_gain - KWS_MIN_EVIDENCE, KWS_BEAM);
  step->spare = 0;
  if (ways > KWS_PATHS) {
    find_cut(step, vocabulary, paths, root);
  }
  extend(decoder, vocabulary, step, choose(step, vocabulary, paths, decoder->count));
  return step->costs[BLANK];
}

static bool is_same_ending(const kws_path_t *first, const uint16_t *first_ending,
                           const kws_path_t *second, const uint16_t *second_ending, size_t codes) {
  for (size_t i = 0; i < codes; i++) {
    if ((uint16_t)(first->codes[i] + first_ending[1 + i]) !=
        (uint16_t)(second->codes[i] + second_ending[1 + i])) {
      return false;
    }
  }
  return true;
}

/* The best complete path becomes the candidate, or the first of equals. One that began after the
 * candidate ended is the next phrase, and waits its turn. */
KWS_OUT_OF_LINE void nominate(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary) {
  kws_path_t *const candidate = &decoder->candidate;
  const size_t codes = KWS_MAX_SLOTS ? 1U + vocabulary->slot_count : 1U;
  size_t word = decoder->candidate_word;
  const int32_t ended = word ? hops_since(decoder, candidate->end) : 0;
  const kws_path_t *best = candidate;
  const uint16_t *best_ending = vocabulary->endings; /* row 0 adds nothing */
  int32_t margin = candidate->margin;
  const kws_path_t *path = decoder->paths[decoder->current];
  for (const kws_path_t *last = path + decoder->count; path != last; path++) {
    const size_t row = vocabulary->nodes[path->node].ending;
    if (!row || path->cost >= KWS_MAX_COST_PER_PHONEME * path->depth ||
        hops_since(decoder, path->start) < ended) {
      continue;
    }
    const uint16_t *ending = vocabulary->endings + row * (1 + codes);
    const int32_t lead = word ? path->evidence - best->evidence : UINT8_MAX;
    const bool same = word == ending[0] && is_same_ending(best, best_ending, path, ending, codes);
    margin = margin_of(margin, path->margin, lead, same);
    if (lead > 0) {
      best = path;
      best_ending = ending;
      word = ending[0];
    }
  }
  if (best != candidate) {
    *candidate = *best;
    for (size_t i = 0; i < codes; i++) {
      candidate->codes[i] = (uint16_t)(candidate->codes[i] + best_ending[1 + i]);
    }
    decoder->candidate_word = (uint8_t)word;
    decoder->unfinished = KWS_MIN_EVIDENCE;
  }
  candidate->margin = (uint8_t)margin;
}

static kws_doubt_t doubt_of(const kws_decoder_t *decoder) {
  const kws_path_t *candidate = &decoder->candidate;
  if (candidate->codes[0]) {
    return KWS_NEAR_MISS;
  }
  if (decoder->unfinished - candidate->evidence > KWS_UNFINISHED_LEAD) {
    return KWS_MORE_SPEECH;
  }
  const int32_t slack = smaller(candidate->depth * KWS_SLACK_PER_PHONEME, KWS_MAX_SLACK_FOR_LENGTH);
  if (candidate->worst_word > KWS_WORD_SLACK + slack ||
      candidate->cost > candidate->depth * KWS_SENTENCE_COST + KWS_SENTENCE_SLACK) {
    return KWS_UNCLEAR_WORD;
  }
  return KWS_LEAST_MARGIN - candidate->margin > 0 ? KWS_CLOSE_CALL : KWS_SURE;
}

/* Reports the candidate unless a path may still beat it. The speech that it explains is used up. */
KWS_OUT_OF_LINE void report_if_due(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                                   kws_report_t *report) {
  const kws_path_t *const candidate = &decoder->candidate;
  const uint16_t clock = decoder->clock;
  const int32_t ended = hops_since(decoder, candidate->end);
  const int32_t beam = leaving(vocabulary, candidate) ? KWS_SENTENCE_BEAM : KWS_WORD_BEAM;
  kws_path_t *const first = decoder->paths[decoder->current];
  const kws_path_t *const last = first + decoder->count;
  int32_t unfinished = decoder->unfinished;
  bool waits = false;
  for (const kws_path_t *path = first; path != last; path++) {
    if ((uint16_t)(clock - path->start) < ended || !leaving(vocabulary, path)) {
      continue;
    }
    const int32_t lead = path->evidence - candidate->evidence;
    const bool recent = (uint16_t)(clock - path->end) <= KWS_WAIT_HOPS;
    if (path->depth >= candidate->depth) {
      unfinished = larger(unfinished, path->evidence);
      waits |= lead > -beam && (recent || is_between_words(vocabulary, path));
    }
    waits |= lead > (recent ? -KWS_WORD_BEAM : KWS_UNFINISHED_LEAD);
  }
  decoder->unfinished = (int16_t)unfinished;
  if (waits) {
    return;
  }
  report->path = *candidate;
  report->path.start = (uint16_t)hops_since(decoder, candidate->start);
  report->path.end = (uint16_t)ended;
  report->word = decoder->candidate_word;
  report->doubt = (uint8_t)doubt_of(decoder);
  for (kws_path_t *path = first; path != last; path++) {
    if ((uint16_t)(clock - path->start) >= ended) {
      path->evidence = OVER;
    }
  }
  decoder->candidate_word = 0;
  decoder->lead_in = 0;
}

void kws_decoder_step(kws_decoder_t *decoder, kws_decoder_scratch_t *scratch,
                      const kws_vocabulary_t *vocabulary, const int16_t *logits,
                      kws_report_t *report) {
  const int32_t hops = logits ? KWS_FRAMES_PER_STEP : 1;
  int32_t lead_in = decoder->lead_in - hops * KWS_LEAD_IN_FALL;
  decoder->clock = (uint16_t)(decoder->clock + hops);
  decoder->spoke = false;
  int32_t ways = 0;
  const int32_t best = expire(decoder, vocabulary, &ways);
  if (logits) {
    const int32_t blank_cost = advance(decoder, vocabulary, scratch, logits, best, ways);
    nominate(decoder, vocabulary);
    decoder->spoke = blank_cost != 0;
    lead_in += blank_cost;
  }
  decoder->lead_in = (uint8_t)larger(smaller(lead_in, KWS_LEAD_IN_COST), 0);
  if (decoder->candidate_word) {
    report_if_due(decoder, vocabulary, report);
  }
}

uint16_t kws_decoder_begun(const kws_decoder_t *decoder) {
  const kws_path_t *path = &decoder->candidate;
  const bool promising = decoder->candidate_word && path->evidence > KWS_UNFINISHED_LEAD;
  int32_t oldest = promising ? hops_since(decoder, path->start) : 0;
  path = decoder->paths[decoder->current];
  for (const kws_path_t *last = path + decoder->count; path != last; path++) {
    if (path->evidence > KWS_UNFINISHED_LEAD) {
      oldest = larger(oldest, hops_since(decoder, path->start));
    }
  }
  return (uint16_t)oldest;
}
