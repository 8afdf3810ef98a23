/* One spotter, for the page that `gru-kws demo` writes. The page fills browser_hop(), and calls
 * browser_step. It calls the rest of kws.h itself, on browser_state(). */
#include "kws.h"
#if KWS_LEARNED
#include "kws_lesson.h"
#endif

/* The page reads these two as 32-bit integers, which pointers are too in WebAssembly. */
typedef struct {
  const char *name;
  const char *value; /* NULL for a number */
  int32_t number, decimals;
} slot_t;

typedef struct {
  int32_t label, score, length;              /* of the hop's event; the length is in samples */
  int32_t report_label, report_score, doubt; /* of what the decoder found, event or not */
  int32_t slot_count;                        /* of that too */
  slot_t slots[KWS_MAX_SLOTS + 1];
} found_t;

static kws_state_t state;
static int16_t hop[KWS_HOP_SAMPLES];
static found_t found;

kws_state_t *browser_state(void) { return &state; }

int16_t *browser_hop(void) { return hop; }

int browser_threshold(int label) { return state.thresholds[label - KWS_FIRST_WORD]; }

static void note_event(const kws_event_t *event, void *user) {
  (void)user;
  found.label = event->label;
  found.score = event->score;
  found.length = (int32_t)(event->sample - event->start);
}

#if KWS_PHRASES
static void note_report(const kws_report_t *report) {
  found.report_label = report->word;
  found.report_score = report->score;
  found.doubt = report->doubt;
#if KWS_MAX_SLOTS
  if (report->path.codes[0]) {
    return; /* the path of a near miss */
  }
  kws_slot_t slots[KWS_MAX_SLOTS];
  found.slot_count = kws_slots_of(&state.vocabulary, report->path.codes, slots);
  for (int32_t i = 0; i < found.slot_count; i++) {
    const kws_slot_text_t text = kws_slot_text(&state, slots[i]);
    found.slots[i] = (slot_t){text.name, text.value, slots[i].value, text.decimals};
  }
#endif
}
#endif

#if KWS_LEARNED
static kws_lesson_t lesson;
static kws_learned_t learned[KWS_LABEL_COUNT];

kws_lesson_t *browser_lesson(void) { return &lesson; }

kws_take_t browser_lesson_step(void) {
  return kws_lesson_process(&lesson, &state, hop, KWS_HOP_SAMPLES);
}

/* The page calls it again after kws_init. Bytes that were never written are refused. */
void browser_load_learned(void) {
  for (int label = KWS_FIRST_WORD; label < KWS_LABEL_COUNT; label++) {
    kws_load_learned(&state, label, &learned[label], sizeof learned[label]);
  }
}

void browser_finish_lesson(int label) {
  kws_lesson_finish(&lesson, &learned[label]);
  browser_load_learned();
}
#endif

/* A label is 0 if the hop has no event, or no report. */
const found_t *browser_step(void) {
  found.label = found.report_label = found.slot_count = 0;
  kws_process(&state, hop, KWS_HOP_SAMPLES, note_event, NULL);
#if KWS_PHRASES
  if (state.listener.report.word) {
    note_report(&state.listener.report);
  }
#endif
  return &found;
}
