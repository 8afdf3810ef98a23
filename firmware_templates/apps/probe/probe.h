/* One interface to a library of either kind, audio or features, that shows what each frame did.
 * The host engine and the QEMU images share it. targets/probe.py mirrors these structures. */
#ifndef PROBE_H
#define PROBE_H

#include <stddef.h>
#include <stdint.h>

#if __has_include("kws.h")
#include "kws.h"
#if KWS_LEARNED
#include "kws_lesson.h"
extern const size_t probe_lesson_size, probe_learned_size;
#endif
#define PROBE_AUDIO
#define PROBE_FRAME_VALUES KWS_HOP_SAMPLES
#define PROBE_FEATURES KWS_FEATURE_COUNT
#define PROBE_SCORES KWS_LABEL_COUNT
#define PROBE_SLOTS (KWS_MAX_SLOTS + 1)
typedef kws_state_t probe_state_t;
#else
#include "kws_network.h"
#define PROBE_FRAME_VALUES KWS_INPUTS
#define PROBE_FEATURES KWS_INPUTS
#define PROBE_SCORES KWS_OUTPUTS
#define PROBE_SLOTS 1
typedef struct {
  kws_network_t network;
  kws_network_scratch_t scratch;
} probe_state_t;
#endif

typedef struct {
  int32_t sleep, sensitivity;
} probe_settings_t;

/* A label of 0 means none. The times are hops ago. */
typedef struct {
  uint16_t label, doubt, score, start, end, codes[PROBE_SLOTS];
} probe_report_t;

typedef struct {
  uint64_t event_sample, event_start, event_end;
  uint32_t ticks;                 /* filled in by a caller that has a timer */
  int32_t states[KWS_STATE_SIZE]; /* they mean nothing unless `stepped` */
  int32_t event_slots[PROBE_SLOTS][2];
  int16_t features[PROBE_FEATURES], scores[PROBE_SCORES];
  int16_t awake, stepped, events, event_label, event_score, event_slot_count;
  int16_t window_open;       /* set by a caller that holds the wake window open */
  probe_report_t reports[2]; /* of the decoder, and of a wake network's or the matcher */
} probe_record_t;

extern const size_t probe_state_size, probe_record_size;

/* With no settings, the library keeps its defaults. */
void probe_init(probe_state_t *state, const probe_settings_t *settings);

/* Takes PROBE_FRAME_VALUES values. This is the call whose cost is measured, so it leaves most of
 * the record to probe_read(). */
void probe_frame(probe_state_t *state, const int16_t *input, probe_record_t *record);
void probe_read(const probe_state_t *state, const int16_t *input, probe_record_t *record);

/* Both of those, for each of `frames` records. */
void probe_run(probe_state_t *state, const int16_t *input, probe_record_t *records, size_t frames);

#endif
