/* Equal to the bit to gru_kws.fixed.detector. */
#include "kws_detector.h"

/* Longer ago than any phrase can have begun. */
#define LONG_CLOSED (-0x100000)

void kws_detector_init(kws_detector_t *detector) {
  *detector = (kws_detector_t){.window = LONG_CLOSED};
}

uint16_t kws_detector_threshold(const kws_word_t *word, int32_t sensitivity) {
  /* Straight lines from certainty at 0, through the trained value, to a quarter of it at 100. */
  const int32_t trained = word->threshold;
  const int32_t span =
      sensitivity < KWS_DEFAULT_SENSITIVITY ? INT16_MAX - trained : trained * 3 / 4;
  const int32_t change = span * (KWS_DEFAULT_SENSITIVITY - sensitivity) / KWS_DEFAULT_SENSITIVITY;
  return (uint16_t)(trained + change);
}

/* The hold-off starts when the word fades, so a word of any length is one event. */
static bool is_onset(uint16_t *hold_off, const kws_vocabulary_t *vocabulary, bool active) {
  const bool onset = active && !*hold_off;
  if (active) {
    *hold_off = vocabulary->timing.hold_off;
  } else if (*hold_off) {
    (*hold_off)--;
  }
  return onset;
}

uint16_t kws_detector_onset(kws_detector_t *detector, const kws_vocabulary_t *vocabulary,
                            const int16_t *scores, const uint16_t *thresholds, bool only_wake) {
  const bool skips = KWS_LONGEST_LAG && only_wake;
  const size_t first = skips ? vocabulary->wake_word - (size_t)KWS_FIRST_WORD : 0;
  const size_t end = skips ? first + 1 : vocabulary->word_count;
  uint16_t best = 0;
  KWS_ROLLED
  for (size_t word = first; word < end; word++) {
    const uint16_t label = kws_label_of(vocabulary, word);
    if (scores[label] >= thresholds[word] && (!best || scores[label] > scores[best])) {
      best = label;
    }
  }
  const uint16_t onset = is_onset(&detector->hold_off, vocabulary, best != 0) ? best : 0;
  if (!vocabulary->wake_word) {
    return onset;
  }
  if (detector->window > LONG_CLOSED) {
    detector->window--;
    detector->longest_window--;
  }
  const uint16_t wake = kws_wake_label_of(vocabulary);
  const bool awoken = scores[wake] >= thresholds[vocabulary->wake_word - KWS_FIRST_WORD];
  return is_onset(&detector->wake_hold_off, vocabulary, awoken) ? wake : onset;
}

bool kws_detector_admit(kws_detector_t *detector, const kws_vocabulary_t *vocabulary,
                        uint16_t label, int32_t hops_ago) {
  if (!vocabulary->wake_word || label == kws_wake_label_of(vocabulary)) {
    kws_detector_set_window(detector, vocabulary, true);
    return true;
  }
  if (!kws_detector_is_open(detector, 1 + hops_ago)) { /* this hop has been counted */
    return false;
  }
  const int32_t length = vocabulary->timing.window;
  detector->window = length < detector->longest_window ? length : detector->longest_window;
  return true;
}

void kws_detector_set_window(kws_detector_t *detector, const kws_vocabulary_t *vocabulary,
                             bool open) {
  detector->window = open ? vocabulary->timing.window : LONG_CLOSED;
  detector->longest_window = vocabulary->timing.longest_window;
}
