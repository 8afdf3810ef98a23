#include "kws.h"

#include <string.h>

#include "kws_file.h"
#if KWS_UPDATABLE
#include "kws_update.h"
#endif

/* Speech of fewer phonemes than this is no attempt at a command. */
#define MIN_PHONEMES 4

#define LONGEST_MS 300000U

/* What a hop may have to do besides listening. With none, it pays for one test. */
enum { SPEAKING = 1, TELLS_UNKNOWN = 2, AWAITS_END = 4 };

void kws_init(kws_state_t *state) {
  state->samples = state->silent_since = 0;
  state->duties = 0;
  memset(&state->endpoint, 0, sizeof state->endpoint);
#if KWS_UPDATABLE
  state->model = NULL;
#endif
#if KWS_LEARNED
  memcpy(state->matcher.templates, kws_own_templates, sizeof kws_own_templates);
#endif
  kws_set_sleep(state, true);
  kws_adopt(state, &kws_own_vocabulary);
}

void kws_adopt(kws_state_t *state, const kws_vocabulary_t *vocabulary) {
  state->vocabulary = *vocabulary;
  state->table_id = 0;
  memset(state->thresholds, 0, sizeof state->thresholds);
  memset(state->interrupts, 0, sizeof state->interrupts);
  kws_set_sensitivity(state, KWS_DEFAULT_SENSITIVITY);
  kws_reset(state);
}

static const kws_vocabulary_t *vocabulary(const kws_state_t *state) { return &state->vocabulary; }

static void set_bits(uint8_t *bits, uint32_t which, bool set) {
  *bits = (uint8_t)(set ? *bits | which : *bits & ~which);
}

static uint16_t hops_of(uint32_t ms) { return KWS_HOPS_OF(ms < LONGEST_MS ? ms : LONGEST_MS); }

void kws_reset(kws_state_t *state) {
  kws_frontend_init(&state->frontend);
  kws_sleep_init(&state->sleep);
  kws_listener_init(&state->listener);
#if KWS_UPDATABLE
  state->listener.network.weights = state->model ? &state->model->weights : NULL;
#endif
  kws_detector_init(&state->detector);
  kws_edges_init(&state->edges);
#if KWS_LONGEST_LAG
  kws_cascade_init(&state->cascade, &state->listener);
#endif
#if KWS_LEARNED
  kws_matcher_reset(&state->matcher);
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
    kws_edges_hear(&state->edges, frame);
  } else {
    kws_edges_hear(&state->edges, NULL);
  }
  kws_frontend_advance(&state->frontend);
#if KWS_LONGEST_LAG
  kws_cascade_hop(&state->cascade, &state->listener, &state->scratch.listener, vocabulary(state),
                  &state->detector, state->awake);
#else
  kws_listener_hop(&state->listener, &state->scratch.listener, vocabulary(state), state->awake);
#endif
#if KWS_LEARNED
  kws_matcher_hop(&state->matcher, state->listener.stepped ? &state->listener.network : NULL,
                  state->awake, state->listener.scores);
#endif
}

static uint64_t sample_before(const kws_state_t *state, int32_t hops) {
  const uint32_t samples = (uint32_t)hops * KWS_HOP_SAMPLES;
  return state->samples > samples ? state->samples - samples : 0;
}

/* Whether the device has spoken at any time since so many hops ago. */
static bool spoke_since(const kws_state_t *state, int32_t hops) {
  return (state->duties & SPEAKING) || sample_before(state, hops) < state->silent_since;
}

static bool interrupts(const kws_state_t *state, uint16_t label) {
  for (size_t word = 0; word < vocabulary(state)->word_count; word++) {
    if (kws_label_of(vocabulary(state), word) == label) {
      return state->interrupts[word / 8] >> word % 8 & 1;
    }
  }
  return false;
}

#if KWS_PHRASES
/* The decoder finds "please stop" after the network's own output for "stop" may have fired. */
static bool is_repeat(const kws_state_t *state, uint16_t label, int32_t start) {
  const size_t word = state->listener.report.word - (size_t)KWS_FIRST_WORD;
  return vocabulary(state)->words[word].output && state->utterance.last_label == label &&
         state->utterance.last_event > sample_before(state, start);
}
#endif

/* Makes an event of a word that has reached its threshold, if it is not the device's own and the
 * wake window admits it. Returns whether it did. */
KWS_OUT_OF_LINE bool fire(kws_state_t *state, uint16_t label, kws_callback_t on_event, void *user) {
  int32_t start = 0;
  int32_t end = 0;
#if KWS_LONGEST_LAG
  const bool decoded =
      kws_cascade_span(&state->cascade, &state->listener, vocabulary(state), label, &start, &end);
#else
  const bool decoded = kws_listener_span(&state->listener, vocabulary(state), label, &start, &end);
#endif
#if KWS_PHRASES
  if (decoded && is_repeat(state, label, start)) {
    return false;
  }
#endif
#if KWS_LEARNED
  const bool matched = label == state->matcher.report.label;
  if (matched) {
    start = state->matcher.report.start;
    end = state->matcher.report.end;
  }
  const bool timed = decoded || matched;
#else
  const bool timed = decoded;
#endif
  if ((spoke_since(state, start) && !interrupts(state, label)) ||
      !kws_detector_admit(&state->detector, vocabulary(state), label, timed ? start : 0)) {
    return false;
  }
#if KWS_LONGEST_LAG
  if (label == KWS_WAKE_LABEL) {
    kws_cascade_wake(&state->cascade, end);
  }
#endif
  kws_edges_find(&state->edges, &start, &end);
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
  state->utterance.last_event = event.sample;
  state->utterance.last_label = label;
  state->utterance.phonemes = 0;
  state->utterance.understood = label != kws_wake_label(state);
#endif
  if (on_event) {
    on_event(&event, user);
  }
  return true;
}

#if KWS_PHRASES
/* Tells of speech in the wake window that came to a pause and gave no command. */
static bool follow_utterance(kws_state_t *state, kws_callback_t on_event, void *user) {
  kws_utterance_t *utterance = &state->utterance;
  if (spoke_since(state, KWS_START_DELAY_HOPS)) {
    utterance->phonemes = 0;
    utterance->understood = false;
  } else if (state->listener.stepped && state->listener.decoder.spoke) {
    if (!utterance->phonemes) {
      utterance->start = sample_before(state, KWS_START_DELAY_HOPS);
    }
    if (utterance->phonemes < MIN_PHONEMES && kws_is_window_open(state)) {
      utterance->phonemes++;
    }
    utterance->pause = 0;
  } else if (utterance->pause <= KWS_PAUSE_HOPS + KWS_FRAMES_PER_STEP) {
    utterance->pause++;
  } else {
    const bool missed = utterance->phonemes == MIN_PHONEMES && !utterance->understood;
    utterance->phonemes = 0;
    utterance->understood = false;
    if (missed && on_event) {
      const kws_event_t event = {.sample = state->samples,
                                 .label = KWS_UNKNOWN_LABEL,
                                 .start = utterance->start,
                                 .end =
                                     sample_before(state, utterance->pause + KWS_END_DELAY_HOPS)};
      on_event(&event, user);
      return true;
    }
  }
  return false;
}
#endif

#if KWS_LONGEST_LAG
#define ALWAYS_LISTENING(state) (state)->cascade.wake
#define HEARS_PHONEMES KWS_WAKER_PHRASES
#else
#define ALWAYS_LISTENING(state) (state)->listener
#define HEARS_PHONEMES KWS_PHRASES
#endif
#define SIGN (HEARS_PHONEMES ? KWS_BY_PHONEMES : KWS_BY_SILENCE)

static void await_end(kws_state_t *state, bool told, kws_callback_t on_event, void *user) {
#if HEARS_PHONEMES
  const bool speech = ALWAYS_LISTENING(state).decoder.spoke;
#else
  const bool speech = ALWAYS_LISTENING(state).scores[0] < KWS_SILENT_SCORE;
#endif
  int32_t start = 0;
  int32_t end = 0;
  if (state->duties & SPEAKING) {
    kws_endpoint_skip(&state->endpoint, SIGN);
  } else if (kws_endpoint_step(&state->endpoint, SIGN, speech, &start, &end) && !told) {
    const kws_event_t event = {.sample = state->samples,
                               .label = KWS_END_OF_SPEECH,
                               .start = sample_before(state, start),
                               .end = sample_before(state, end)};
    set_bits(&state->duties, AWAITS_END, false);
    if (on_event) {
      on_event(&event, user);
    }
  }
}

/* `told` is whether the hop has had its event. */
KWS_OUT_OF_LINE void do_duties(kws_state_t *state, bool told, kws_callback_t on_event, void *user) {
  if ((state->duties & SPEAKING) && vocabulary(state)->wake_word &&
      kws_detector_is_open(&state->detector, 0)) {
    state->detector.window++; /* this hop does not count */
    state->detector.longest_window++;
  }
#if KWS_PHRASES
  if ((state->duties & TELLS_UNKNOWN) && !told) {
    told = follow_utterance(state, on_event, user);
  }
#endif
  if (state->duties & AWAITS_END) {
    await_end(state, told, on_event, user);
  }
}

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
    const bool told = label && fire(state, label, on_event, user);
    if (state->duties) {
      do_duties(state, told, on_event, user);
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
    set_bits(&state->duties, TELLS_UNKNOWN, enabled);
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

void kws_set_window_length(kws_state_t *state, uint32_t ms) {
  kws_timing_t *timing = &state->vocabulary.timing;
  timing->window = hops_of(ms ? ms : 1);
  if (timing->longest_window < timing->window) {
    timing->longest_window = timing->window;
  }
}

#if KWS_PHRASES
/* The device's words must not start a path that the user's go on, nor make those seem quiet. */
static void forget_own_words(kws_state_t *state) {
  for (size_t i = 0; i < sizeof state->interrupts; i++) {
    if (state->interrupts[i]) {
      return; /* the user may be in the middle of one */
    }
  }
  kws_decoder_init(&state->listener.decoder);
  kws_prominence_init(&state->listener.prominence);
}
#endif

void kws_set_speaking(kws_state_t *state, bool speaking) {
  if ((state->duties & SPEAKING) && !speaking) {
    state->silent_since = state->samples;
#if KWS_PHRASES
    forget_own_words(state);
#endif
  }
  set_bits(&state->duties, SPEAKING, speaking);
}

void kws_set_word_interrupts(kws_state_t *state, int label, bool enabled) {
  for (size_t word = 0; word < vocabulary(state)->word_count; word++) {
    if (kws_label_of(vocabulary(state), word) == label) {
      set_bits(&state->interrupts[word / 8], 1U << word % 8, enabled);
    }
  }
}

void kws_await_end(kws_state_t *state, uint32_t pause_ms, uint32_t patience_ms) {
  kws_endpoint_init(&state->endpoint, SIGN, hops_of(pause_ms), hops_of(patience_ms),
                    vocabulary(state)->timing.longest_window);
  set_bits(&state->duties, AWAITS_END, pause_ms != 0);
}

void kws_set_sleep(kws_state_t *state, bool enabled) { state->may_sleep = enabled; }

bool kws_is_awake(const kws_state_t *state) { return state->awake; }

const char *kws_model_id(const kws_state_t *state) {
#if KWS_UPDATABLE
  return state->model ? state->model->id : KWS_MODEL_ID;
#else
  (void)state;
  return KWS_MODEL_ID;
#endif
}

uint32_t kws_table_id(const kws_state_t *state) { return state->table_id; }

#if KWS_PHRASES
kws_load_result_t kws_load_phrases(kws_state_t *state, const void *table, size_t size) {
  kws_vocabulary_t found = kws_own_vocabulary;
  const char *network_id = KWS_NETWORK_ID;
#if KWS_UPDATABLE
  if (state->model) {
    found = state->model->vocabulary;
    network_id = state->model->network_id;
  }
#endif
  const kws_load_result_t result =
      table ? kws_read_phrases(table, size, network_id, &found) : KWS_TABLE_LOADED;
  if (result == KWS_TABLE_LOADED) {
    kws_adopt(state, &found);
    state->table_id = table ? ((const kws_seal_t *)table)->crc : 0;
  }
  return result;
}
#else
const char *kws_label_text(const kws_state_t *state, int label) {
  (void)state;
  return label >= 0 && label < KWS_LABEL_COUNT ? kws_labels[label] : NULL;
}
#endif
