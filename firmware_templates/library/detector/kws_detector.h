/* Turns scores into one event per word, and keeps the wake window. */
#ifndef KWS_DETECTOR_H
#define KWS_DETECTOR_H

#include <stdbool.h>
#include <stdint.h>

#include "kws_tables.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In hops. The window's counts go on below 0, which tells how long ago it closed. */
typedef struct {
  int32_t window;         /* until the wake window closes */
  int32_t longest_window; /* until it closes whatever commands come */
  uint16_t hold_off;      /* that must pass with no word before the next event */
  uint16_t wake_hold_off; /* the same for the wake phrase, which commands do not hold off */
} kws_detector_t;

/* Set in a threshold, it puts that above every score. */
#define KWS_WORD_OFF 0x8000U

void kws_detector_init(kws_detector_t *detector);

/* A word's threshold at a sensitivity from 0 to 100. */
uint16_t kws_detector_threshold(const kws_word_t *word, int32_t sensitivity);

/* Takes the scores of a hop, by label, and a threshold for each word. Returns the label of a word
 * that has just reached its threshold, or 0. `only_wake` says that the network of the commands did
 * not run, so that their scores need no look. */
uint16_t kws_detector_onset(kws_detector_t *detector, const kws_vocabulary_t *vocabulary,
                            const int16_t *scores, const uint16_t *thresholds, bool only_wake);

/* Whether that word, which began so many hops ago, is an event. One that is opens the window. */
bool kws_detector_admit(kws_detector_t *detector, const kws_vocabulary_t *vocabulary,
                        uint16_t label, int32_t hops_ago);

/* Opens the window as the wake phrase does, or closes it. */
void kws_detector_set_window(kws_detector_t *detector, const kws_vocabulary_t *vocabulary,
                             bool open);

/* Whether the window is open for the next hop, or was so many hops before it. */
static inline bool kws_detector_is_open(const kws_detector_t *detector, int32_t hops_ago) {
  return detector->window + hops_ago > 0;
}

static inline uint16_t kws_wake_label_of(const kws_vocabulary_t *vocabulary) {
  const size_t word = vocabulary->wake_word;
  return word ? kws_label_of(vocabulary, word - KWS_FIRST_WORD) : 0;
}

#ifdef __cplusplus
}
#endif

#endif
