/* Equal to the bit to gru_kws.fixed.listener. */
#include "kws_listener.h"

#include <string.h>

void kws_listener_init(kws_listener_t *listener) {
  kws_network_init(&listener->network);
#if KWS_PHRASES
  kws_decoder_init(&listener->decoder);
  kws_prominence_init(&listener->prominence);
  listener->report.word = 0;
#endif
  memset(listener->features, 0, sizeof *listener - offsetof(kws_listener_t, features));
  listener->latest[0] = INT16_MAX;
  listener->newest_frame = KWS_FRAMES_PER_STEP - 1;
  listener->next_part = KWS_FRAMES_PER_STEP;
}

/* A step starts in the hop of its last frame and does one part in each hop, so that all hops cost
 * about the same. Sleep only pauses it. Returns whether a step is complete. */
static bool run_network(kws_listener_t *listener, kws_network_scratch_t *scratch, int16_t *logits) {
  if (listener->newest_frame == KWS_FRAMES_PER_STEP - 1) {
    listener->next_part = 0;
  } else if (listener->next_part == KWS_FRAMES_PER_STEP) {
    return false; /* the first step still lacks frames */
  }
  kws_network_part(&listener->network, scratch, listener->next_part, listener->features, logits);
  return ++listener->next_part == KWS_FRAMES_PER_STEP;
}

/* exp(-drop / 256) in Q15. */
static uint32_t decay(uint32_t drop) {
  const uint32_t coarse = drop / KWS_EXP_STEPS;
  if (coarse >= KWS_EXP_STEPS) {
    return 0;
  }
  return ((uint32_t)kws_exp_coarse[coarse] * kws_exp_fine[drop % KWS_EXP_STEPS]) >> 15;
}

KWS_OUT_OF_LINE void softmax(const int16_t *logits, int16_t *probabilities) {
  int32_t top = logits[0];
  KWS_BY_EIGHTS
  for (size_t i = 1; i < KWS_WORD_OUTPUTS; i++) {
    top = logits[i] > top ? logits[i] : top;
  }
  uint32_t weights[KWS_WORD_OUTPUTS];
  uint32_t total = 0;
  KWS_ROLLED
  for (size_t i = 0; i < KWS_WORD_OUTPUTS; i++) {
    weights[i] = decay((uint32_t)(top - logits[i]));
    total += weights[i];
  }
  KWS_BY_EIGHTS
  for (size_t i = 0; i < KWS_WORD_OUTPUTS; i++) {
    probabilities[i] = (int16_t)(weights[i] * INT16_MAX / total);
  }
}

/* A trained word's score is its mean probability over the last hops. */
KWS_OUT_OF_LINE void score_words(kws_listener_t *listener, const kws_vocabulary_t *vocabulary,
                                 bool awake) {
  int16_t *newest = listener->recent[listener->oldest];
  if (++listener->oldest == KWS_SMOOTHING_HOPS) {
    listener->oldest = 0;
  }
  if (awake) {
    memcpy(newest, listener->latest, sizeof listener->latest);
  } else {
    memset(newest, 0, sizeof listener->latest);
    newest[0] = INT16_MAX;
  }

  int16_t means[KWS_WORD_OUTPUTS];
  int32_t unknown = 0; /* all that is neither silence nor a word of the vocabulary */
  KWS_BY_EIGHTS
  for (size_t i = 0; i < KWS_WORD_OUTPUTS; i++) {
    int32_t sum = 0;
    for (size_t hop = 0; hop < KWS_SMOOTHING_HOPS; hop++) {
      sum += listener->recent[hop][i];
    }
    means[i] = (int16_t)((uint32_t)sum / KWS_SMOOTHING_HOPS);
    unknown += means[i];
  }
  listener->scores[0] = means[0];
  unknown -= means[0];
  means[0] = 0; /* for the words that have no output */
  const size_t word_count = vocabulary->word_count;
  KWS_ROLLED
  for (size_t word = 0; word < word_count; word++) {
    const int16_t score = means[vocabulary->words[word].output];
    listener->scores[KWS_PHRASES ? kws_label_of(vocabulary, word) : KWS_FIRST_WORD + word] = score;
    unknown -= score;
  }
  listener->scores[1] = (int16_t)unknown;
}

#if KWS_PHRASES
static uint16_t reported_label(const kws_listener_t *listener, const kws_vocabulary_t *vocabulary) {
  const kws_report_t *report = &listener->report;
  const bool is_sure = report->word && report->doubt == KWS_SURE;
  return is_sure ? kws_label_of(vocabulary, report->word - (size_t)KWS_FIRST_WORD) : 0;
}

/* A phrase's score is exp(-cost per phoneme), in the hop in which it is reported with no doubt. */
static void score_phrase(kws_listener_t *listener, kws_decoder_scratch_t *scratch,
                         const kws_vocabulary_t *vocabulary, const int16_t *logits, bool awake) {
  kws_report_t *report = &listener->report;
  kws_prominence_hear(&listener->prominence, awake ? kws_listener_frame(listener) : NULL);
  report->word = 0;
  if (listener->stepped || !awake) {
    kws_decoder_step(&listener->decoder, scratch, vocabulary, awake ? logits : NULL, report);
  }
  if (report->word) {
    const uint32_t score = decay(kws_prominence_cost(&listener->prominence, &report->path));
    report->score = (int16_t)(score < INT16_MAX ? score : INT16_MAX);
    const uint16_t label = reported_label(listener, vocabulary);
    if (label && report->score > listener->scores[label]) {
      listener->scores[label] = report->score;
    }
  }
}
#endif

void kws_listener_hop(kws_listener_t *listener, kws_listener_scratch_t *scratch,
                      const kws_vocabulary_t *vocabulary, bool awake) {
  int16_t logits[KWS_OUTPUTS];
  listener->stepped = awake && run_network(listener, &scratch->network, logits);
  if (listener->stepped) {
    softmax(logits, listener->latest);
  }
  score_words(listener, vocabulary, awake);
#if KWS_PHRASES
  score_phrase(listener, &scratch->decoder, vocabulary, logits + KWS_WORD_OUTPUTS, awake);
#endif
}

bool kws_listener_span(const kws_listener_t *listener, const kws_vocabulary_t *vocabulary,
                       uint16_t label, int32_t *start, int32_t *end) {
#if KWS_PHRASES
  if (label == reported_label(listener, vocabulary)) {
    *start = listener->report.path.start + KWS_START_DELAY_HOPS;
    *end = listener->report.path.end + KWS_END_DELAY_HOPS;
    return true;
  }
#else
  (void)listener;
#endif
  const size_t wake = vocabulary->wake_word;
  const bool is_wake = wake && label == kws_label_of(vocabulary, wake - KWS_FIRST_WORD);
  *start = is_wake ? KWS_WAKE_START_HOPS : KWS_WORD_START_HOPS;
  *end = KWS_WORD_END_HOPS;
  return false;
}
