/* A keyword spotter: 16 kHz mono samples in, events out.
 *
 *   static kws_state_t state;
 *
 *   static void on_event(const kws_event_t *event, void *user) {
 *     puts(kws_label_text(&state, event->label));
 *   }
 *
 *   kws_init(&state);
 *   for (;;) kws_process(&state, samples, sample_count, on_event, NULL);
 *
 * The library uses no heap and no mutable globals. Different states may be used at the same time;
 * calls on one state must not interrupt each other. */
#ifndef KWS_H
#define KWS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kws_config.h"
#include "kws_detector.h"
#include "kws_edges.h"
#include "kws_endpoint.h"
#include "kws_frontend.h"
#include "kws_listener.h"
#include "kws_sleep.h"
#if KWS_LONGEST_LAG
#include "kws_cascade.h"
#endif
#if KWS_LEARNED
#include "kws_matcher.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* UTF-8. Silence, unknown speech, and from KWS_FIRST_WORD on the library's own words. Every event's
 * label is inside it, but the new words of a loaded table are only "_loaded_": see kws_label_text.
 */
extern const char *const kws_labels[KWS_MAX_LABELS];

typedef struct {
  int32_t slot;  /* such as KWS_SLOT_MINUTES */
  int32_t value; /* a number, or a listed value such as KWS_VALUE_KITCHEN */
} kws_slot_t;

/* Times count the samples taken in since kws_init. */
typedef struct {
  uint64_t sample;     /* when the event fired */
  uint16_t label;      /* of a word, phrase or intent, such as KWS_KEYWORD_YES */
  int16_t score;       /* 0 to 32767 */
  uint8_t slot_count;  /* of those that the sentence filled */
  uint64_t start, end; /* of what was said */
  kws_slot_t slots[KWS_MAX_SLOTS ? KWS_MAX_SLOTS : 1];
} kws_event_t;

/* `event` lasts until the callback returns. The callback may call anything but kws_process. */
typedef void (*kws_callback_t)(const kws_event_t *event, void *user);

#if KWS_PHRASES
/* The speech since the last long pause. */
typedef struct {
  uint64_t start;
  uint64_t last_event; /* its sample, or 0 */
  uint16_t last_label;
  uint16_t pause; /* hops since its last phoneme */
  uint8_t phonemes;
  bool understood;
} kws_utterance_t;
#endif

/* Plain data that may be copied. Only the library writes its fields. */
typedef struct {
  uint64_t samples;      /* taken in since kws_init */
  uint64_t silent_since; /* when the device last stopped speaking */
  kws_listener_t listener;
  kws_frontend_t frontend;
  kws_sleep_t sleep;
  union {
    kws_listener_scratch_t listener;
    struct {
      int32_t kept[KWS_NETWORK_KEPT_BYTES / 4 + 1]; /* what a part of a step leaves for the next */
      kws_frontend_scratch_t frontend;
    } between;
  } scratch;
#if KWS_LONGEST_LAG
  kws_cascade_t cascade;
#endif
#if KWS_LEARNED
  kws_matcher_t matcher;
#endif
  kws_detector_t detector;
  kws_vocabulary_t vocabulary;
#if KWS_UPDATABLE
  const struct kws_model *model; /* NULL for the library's own */
#endif
#if KWS_PHRASES
  kws_utterance_t utterance;
#endif
  uint32_t table_id;
  kws_endpoint_t endpoint;
  uint16_t thresholds[KWS_MAX_WORDS];          /* in the order of the vocabulary's words */
  uint8_t interrupts[(KWS_MAX_WORDS + 7) / 8]; /* a bit for each of them */
  uint8_t duties;
  bool may_sleep;
  bool awake;
  kws_edges_t edges;
} kws_state_t;

/* Starts listening, with the default sensitivity and with sleep on. */
void kws_init(kws_state_t *state);

/* Takes any number of samples. Every KWS_HOP_SAMPLES of them cost about the same, and raise at
 * most one event. `on_event` may be NULL, and so may `pcm` if the count is 0. */
void kws_process(kws_state_t *state, const int16_t *pcm, size_t sample_count,
                 kws_callback_t on_event, void *user);

/* Forgets what was heard, as after lost audio. Keeps the settings and the count of samples, and
 * closes the wake window. */
void kws_reset(kws_state_t *state);

/* The value of one of an event's slots, or `otherwise` if the sentence did not fill it:
 *
 *   int32_t minutes = kws_slot(event, KWS_SLOT_MINUTES, 0); */
int32_t kws_slot(const kws_event_t *event, int32_t slot, int32_t otherwise);

/* The text of a label, also of a loaded table's. NULL if no word has that label now. */
const char *kws_label_text(const kws_state_t *state, int label);

/* The scores of the last hop, by label: from 0 to 32767. A trained word's is its smoothed
 * probability. A typed phrase has one only in the hop in which the decoder reports it. */
const int16_t *kws_scores(const kws_state_t *state);

/* From 0 (only certain words) to 100 (many false alarms); other values are clamped.
 * KWS_DEFAULT_SENSITIVITY gives the thresholds that the model was trained with. */
void kws_set_sensitivity(kws_state_t *state, int sensitivity);

/* The same for one word, such as KWS_KEYWORD_YES. A label that is no word is ignored. */
void kws_set_word_sensitivity(kws_state_t *state, int label, int sensitivity);

/* A word that is switched off raises no event, and keeps its sensitivity.
 *
 * KWS_UNKNOWN_LABEL starts switched off. Switched on in a model with typed phrases, it is the event
 * for speech in the wake window that came to a pause and gave no command, so you can ask again. */
void kws_set_word_enabled(kws_state_t *state, int label, bool enabled);

/* The label of the wake phrase, also of a loaded table's, or 0 if there is none. */
int kws_wake_label(const kws_state_t *state);

/* Whether commands can fire: for a while after the wake phrase or the last command, and until a
 * command that has begun is over. Always if the model has no wake phrase. */
bool kws_is_window_open(const kws_state_t *state);

/* Opens the wake window as the wake phrase does, or closes it. For push-to-talk, open it before
 * each call of kws_process while the button is down. */
void kws_set_window_open(kws_state_t *state, bool open);

/* How long the window stays open from now on, after the wake phrase or a command: up to 300,000 ms.
 * Loading a table or a model sets it back to the recipe's. */
void kws_set_window_length(kws_state_t *state, uint32_t ms);

/* Tells that the device's own voice starts, or has died away at the microphone. Nothing fires that
 * began before it died away, and an open wake window waits. Keep calling kws_process meanwhile. */
void kws_set_speaking(kws_state_t *state, bool speaking);

/* Lets a word such as "stop" fire while the device speaks, even if the device says it. */
void kws_set_word_interrupts(kws_state_t *state, int label, bool enabled);

/* The label of the event that kws_await_end asks for, and a pause that suits most sentences. */
#define KWS_END_OF_SPEECH 0
#define KWS_DEFAULT_PAUSE_MS 560

/* Asks for one event when the user has stopped speaking; call it on the wake phrase's event. It
 * comes after a pause of `pause_ms`, or at the latest after the recipe's longest window. Its
 * `start` and `end` are those of the speech, and are equal if none began within `patience_ms`. The
 * wait stands still while the device speaks, and a `pause_ms` of 0 gives it up. */
void kws_await_end(kws_state_t *state, uint32_t pause_ms, uint32_t patience_ms);

/* With sleep on, a hop at the room's noise floor skips the features and the network. */
void kws_set_sleep(kws_state_t *state, bool enabled);

/* Whether the last hop ran the network. */
bool kws_is_awake(const kws_state_t *state);

/* The ID of the model that runs: KWS_MODEL_ID, or that of a loaded model.bin. */
const char *kws_model_id(const kws_state_t *state);

/* The checksum of a loaded phrases.bin, which `generate` prints, or 0 for the model's own words. */
uint32_t kws_table_id(const kws_state_t *state);

typedef enum {
  KWS_TABLE_LOADED,
  KWS_TABLE_DAMAGED,
  KWS_TABLE_FOR_ANOTHER_MODEL,
  KWS_TABLE_TOO_LARGE,  /* for KWS_MAX_WORDS or KWS_MAX_SLOTS, which the recipe sets */
  KWS_TABLE_MISALIGNED, /* its address must be a multiple of 4 */
} kws_load_result_t;

#if KWS_PHRASES
/* Listens for the words of a phrases.bin from `gru-kws generate`, or with NULL for the model's
 * own again. The table is not copied, so it must stay as it is; `size` may be more than its size.
 * This resets the state, and switches every word on at the default sensitivity. A table that is
 * refused changes nothing.
 *
 * A word that the library also has keeps its label, and any other gets one from KWS_LABEL_COUNT
 * on. The constants of slots and values keep their meaning too. */
kws_load_result_t kws_load_phrases(kws_state_t *state, const void *table, size_t size);

typedef struct {
  const char *name;
  const char *value; /* NULL for a number */
  int decimals;      /* of a number: with 1, a value of 205 means 20.5 */
} kws_slot_text_t;

/* One of an event's slots as text, to print. */
kws_slot_text_t kws_slot_text(const kws_state_t *state, kws_slot_t slot);

/* For the library itself: from the codes of a path to its slots. Returns how many it filled. */
uint8_t kws_slots_of(const kws_vocabulary_t *vocabulary, const uint16_t *codes, kws_slot_t *slots);
#endif

#ifdef __cplusplus
}
#endif

#endif
