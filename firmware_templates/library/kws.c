#include "kws.h"

#include <string.h>

/* Speech of fewer phonemes than this is no attempt at a command. */
#define LEAST_PHONEMES 4

void kws_init(kws_state_t *state) {
  state->samples = 0;
#if KWS_PHRASES
  state->vocabulary = kws_own_vocabulary;
  state->tells_unknown = false;
#endif
  memset(state->thresholds, 0, sizeof state->thresholds);
  kws_set_sensitivity(state, KWS_DEFAULT_SENSITIVITY);
  kws_set_sleep(state, true);
  kws_reset(state);
}

static const kws_vocabulary_t *vocabulary(const kws_state_t *state) {
#if KWS_PHRASES
  return &state->vocabulary;
#else
  (void)state;
  return &kws_own_vocabulary;
#endif
}

void kws_reset(kws_state_t *state) {
  kws_frontend_init(&state->frontend);
  kws_sleep_init(&state->sleep);
  kws_listener_init(&state->listener);
  kws_detector_init(&state->detector);
#if KWS_LONGEST_LAG
  kws_cascade_init(&state->cascade);
#endif
#if KWS_PHRASES
  memset(&state->utterance, 0, sizeof state->utterance);
#endif
  state->awake = true;
}

/* Runs everything up to the scores of a hop. */
static void listen_to_hop(kws_state_t *state) {
  /* Sleep hears the newest hop and the network an older one, so it wakes before a word starts. */
  const int16_t *newest = state->frontend.signal + KWS_SIGNAL_SAMPLES - KWS_HOP_SAMPLES;
  state->awake = kws_sleep_step(&state->sleep, newest) || !state->may_sleep;
  if (state->awake) {
#if KWS_LONGEST_LAG
    int16_t *frame = kws_cascade_next_frame(&state->cascade);
#else
    int16_t *frame = kws_listener_next_frame(&state->listener);
#endif
    kws_frontend_features(&state->frontend, &state->scratch.between.frontend, frame);
  }
  kws_frontend_advance(&state->frontend);
#if KWS_LONGEST_LAG
  kws_cascade_hop(&state->cascade, &state->listener, &state->scratch.listener, vocabulary(state),
                  &state->detector, state->awake);
#else
  kws_listener_hop(&state->listener, &state->scratch.listener, vocabulary(state), state->awake);
#endif
}

static uint64_t sample_before(const kws_state_t *state, int32_t hops) {
  const uint32_t samples = (uint32_t)hops * KWS_HOP_SAMPLES;
  return state->samples > samples ? state->samples - samples : 0;
}

/* Makes an event of a word that has reached its threshold, if the wake window admits it. */
KWS_OUT_OF_LINE void fire(kws_state_t *state, uint16_t label, kws_callback_t on_event, void *user) {
  int32_t start = 0;
  int32_t end = 0;
#if KWS_LONGEST_LAG
  const bool decoded =
      kws_cascade_span(&state->cascade, &state->listener, vocabulary(state), label, &start, &end);
#else
  const bool decoded = kws_listener_span(&state->listener, vocabulary(state), label, &start, &end);
#endif
  if (!kws_detector_admit(&state->detector, vocabulary(state), label, decoded ? start : 0)) {
    return;
  }
  kws_event_t event; /* an initializer would clear it first, which takes longer than the rest */
  event.sample = state->samples;
  event.label = label;
  event.score = state->listener.scores[label];
  event.slot_count = 0;
  event.start = sample_before(state, start);
  event.end = sample_before(state, end);
#if KWS_MAX_SLOTS
  if (decoded) {
    event.slot_count =
        kws_slots_of(vocabulary(state), state->listener.report.path.codes, event.slots);
  }
#endif
#if KWS_PHRASES
  state->utterance.phonemes = 0;
  state->utterance.understood = label != kws_wake_label(state);
#endif
#if KWS_LONGEST_LAG
  if (label == KWS_WAKE_LABEL) {
    kws_cascade_wake(&state->cascade, end);
  }
#endif
  if (on_event) {
    on_event(&event, user);
  }
}

#if KWS_PHRASES
/* Tells of speech in the wake window that came to a pause and gave no command. */
KWS_OUT_OF_LINE void follow_utterance(kws_state_t *state, kws_callback_t on_event, void *user) {
  kws_utterance_t *utterance = &state->utterance;
  if (state->listener.stepped && state->listener.decoder.spoke) {
    if (!utterance->phonemes) {
      utterance->start = sample_before(state, KWS_START_DELAY_HOPS);
    }
    if (utterance->phonemes < LEAST_PHONEMES && kws_is_window_open(state)) {
      utterance->phonemes++;
    }
    utterance->pause = 0;
  } else if (utterance->pause <= KWS_PAUSE_HOPS + KWS_FRAMES_PER_STEP) {
    utterance->pause++;
  } else {
    const bool missed = utterance->phonemes == LEAST_PHONEMES && !utterance->understood;
    utterance->phonemes = 0;
    utterance->understood = false;
    if (missed && on_event) {
      const kws_event_t event = {.sample = state->samples,
                                 .label = KWS_UNKNOWN_LABEL,
                                 .start = utterance->start,
                                 .end =
                                     sample_before(state, utterance->pause + KWS_END_DELAY_HOPS)};
      on_event(&event, user);
    }
  }
}
#endif

void kws_process(kws_state_t *state, const int16_t *pcm, size_t sample_count,
                 kws_callback_t on_event, void *user) {
  while (sample_count) {
    const size_t taken = kws_frontend_take(&state->frontend, pcm, sample_count);
    pcm += taken;
    sample_count -= taken;
    state->samples += taken;
    if (state->frontend.missing) {
      continue;
    }
    listen_to_hop(state);
#if KWS_LONGEST_LAG
    const bool only_wake = !state->cascade.running;
#else
    const bool only_wake = false;
#endif
    const uint16_t label = kws_detector_onset(&state->detector, vocabulary(state),
                                              state->listener.scores, state->thresholds, only_wake);
    if (label) {
      fire(state, label, on_event, user);
#if KWS_PHRASES
    } else if (state->tells_unknown) {
      follow_utterance(state, on_event, user);
#endif
    }
  }
}

int32_t kws_slot(const kws_event_t *event, int32_t slot, int32_t otherwise) {
  for (size_t i = 0; i < event->slot_count; i++) {
    if (event->slots[i].slot == slot) {
      return event->slots[i].value;
    }
  }
  return otherwise;
}

const int16_t *kws_scores(const kws_state_t *state) { return state->listener.scores; }

static void set_threshold(kws_state_t *state, size_t word, int sensitivity) {
  const kws_word_t *own = &vocabulary(state)->words[word];
#if KWS_LONGEST_LAG
  /* The wake network is part of the firmware, so no loaded table knows its threshold. */
  if (word + KWS_FIRST_WORD == vocabulary(state)->wake_word) {
    own = &kws_own_vocabulary.words[KWS_WAKE_LABEL - KWS_FIRST_WORD];
  }
#endif
  const int raised = sensitivity < 0 ? 0 : sensitivity;
  const uint16_t threshold = kws_detector_threshold(own, raised > 100 ? 100 : raised);
  state->thresholds[word] = (uint16_t)((state->thresholds[word] & KWS_WORD_OFF) | threshold);
}

void kws_set_sensitivity(kws_state_t *state, int sensitivity) {
  for (size_t word = 0; word < vocabulary(state)->word_count; word++) {
    set_threshold(state, word, sensitivity);
  }
}

void kws_set_word_sensitivity(kws_state_t *state, int label, int sensitivity) {
  for (size_t word = 0; word < vocabulary(state)->word_count; word++) {
    if (kws_label_of(vocabulary(state), word) == label) {
      set_threshold(state, word, sensitivity);
    }
  }
}

void kws_set_word_enabled(kws_state_t *state, int label, bool enabled) {
#if KWS_PHRASES
  if (label == KWS_UNKNOWN_LABEL) {
    state->tells_unknown = enabled;
  }
#endif
  for (size_t word = 0; word < vocabulary(state)->word_count; word++) {
    uint16_t *threshold = &state->thresholds[word];
    if (kws_label_of(vocabulary(state), word) == label) {
      *threshold = (uint16_t)(enabled ? *threshold & ~KWS_WORD_OFF : *threshold | KWS_WORD_OFF);
    }
  }
}

int kws_wake_label(const kws_state_t *state) { return kws_wake_label_of(vocabulary(state)); }

bool kws_is_window_open(const kws_state_t *state) {
  if (!vocabulary(state)->wake_word || kws_detector_is_open(&state->detector, 0)) {
    return true;
  }
#if KWS_PHRASES
  return kws_detector_is_open(&state->detector, kws_decoder_begun(&state->listener.decoder));
#else
  return false;
#endif
}

void kws_set_window_open(kws_state_t *state, bool open) {
  kws_detector_set_window(&state->detector, vocabulary(state), open);
}

void kws_set_sleep(kws_state_t *state, bool enabled) { state->may_sleep = enabled; }

bool kws_is_awake(const kws_state_t *state) { return state->awake; }

#if !KWS_PHRASES
const char *kws_label_text(const kws_state_t *state, int label) {
  (void)state;
  return label >= 0 && label < KWS_LABEL_COUNT ? kws_labels[label] : NULL;
}
#endif
