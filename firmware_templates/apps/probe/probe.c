#include "probe.h"

#include <string.h>

const size_t probe_state_size = sizeof(probe_state_t);
const size_t probe_record_size = sizeof(probe_record_t);

#ifdef PROBE_AUDIO

#if KWS_LEARNED
const size_t probe_lesson_size = sizeof(kws_lesson_t);
const size_t probe_learned_size = sizeof(kws_learned_t);
#endif

void probe_init(probe_state_t *state, const probe_settings_t *settings) {
  kws_init(state);
  if (settings) {
    kws_set_sleep(state, settings->sleep != 0);
    kws_set_sensitivity(state, settings->sensitivity);
  }
}

static void note_event(const kws_event_t *event, void *user) {
  probe_record_t *record = user;
  record->events++;
  record->event_sample = event->sample;
  record->event_label = (int16_t)event->label;
  record->event_score = event->score;
  record->event_start = event->start;
  record->event_end = event->end;
  record->event_slot_count = event->slot_count;
  for (size_t i = 0; i < event->slot_count; i++) {
    record->event_slots[i][0] = event->slots[i].slot;
    record->event_slots[i][1] = event->slots[i].value;
  }
}

void probe_frame(probe_state_t *state, const int16_t *input, probe_record_t *record) {
  record->events = 0;
  if (record->window_open) {
    kws_set_window_open(state, true);
  }
  kws_process(state, input, KWS_HOP_SAMPLES, note_event, record);
}

static void read_reports(const probe_state_t *state, probe_report_t *reports) {
  (void)state;
  memset(reports, 0, 2 * sizeof *reports);
#if KWS_LONGEST_LAG
  const int lag = state->cascade.lag;
#elif KWS_PHRASES
  const int lag = 0;
#endif
#if KWS_PHRASES
  const kws_report_t *own = &state->listener.report;
  if (own->word) {
    reports[0] = (probe_report_t){kws_label_of(&state->vocabulary, own->word - KWS_FIRST_WORD),
                                  own->doubt,
                                  (uint16_t)own->score,
                                  (uint16_t)(own->path.start + lag),
                                  (uint16_t)(own->path.end + lag),
                                  {0}};
    memcpy(reports[0].codes, own->path.codes, sizeof own->path.codes);
  }
#endif
#if KWS_LEARNED
  const kws_match_t *match = &state->matcher.report;
  if (match->label) {
    reports[1] =
        (probe_report_t){match->label, 0, (uint16_t)match->score, match->start, match->end, {0}};
  }
#endif
#if KWS_LONGEST_LAG && KWS_WAKER_PHRASES
  const kws_waker_report_t *wake = &state->cascade.wake.report;
  if (wake->word) {
    reports[1] = (probe_report_t){KWS_WAKE_LABEL,   wake->doubt,    (uint16_t)wake->score,
                                  wake->path.start, wake->path.end, {0}};
  }
#endif
}

void probe_read(const probe_state_t *state, const int16_t *input, probe_record_t *record) {
  (void)input;
  const kws_listener_t *listener = &state->listener;
#if KWS_LONGEST_LAG
  const int16_t *newest = state->cascade.past[state->cascade.newest];
#else
  const int16_t *newest = listener->features + (size_t)listener->newest_frame * KWS_FEATURE_COUNT;
#endif
  if (kws_is_awake(state)) {
    memcpy(record->features, newest, sizeof record->features);
  } else {
    memset(record->features, 0, sizeof record->features);
  }
  memcpy(record->states, listener->network.state, sizeof record->states);
  memcpy(record->scores, kws_scores(state), sizeof record->scores);
  record->awake = kws_is_awake(state);
  record->stepped = listener->stepped;
  read_reports(state, record->reports);
}

#else

void probe_init(probe_state_t *state, const probe_settings_t *settings) {
  (void)settings;
  kws_network_init(&state->network);
}

void probe_frame(probe_state_t *state, const int16_t *input, probe_record_t *record) {
  record->events = 0;
  kws_network_step(&state->network, &state->scratch, input, record->scores);
}

void probe_read(const probe_state_t *state, const int16_t *input, probe_record_t *record) {
  memcpy(record->features, input, sizeof record->features);
  memcpy(record->states, state->network.state, sizeof record->states);
  record->awake = 1;
  record->stepped = 1;
}

#endif

void probe_run(probe_state_t *state, const int16_t *input, probe_record_t *records, size_t frames) {
  for (size_t frame = 0; frame < frames; frame++, input += PROBE_FRAME_VALUES) {
    probe_frame(state, input, &records[frame]);
    probe_read(state, input, &records[frame]);
  }
}
