/* Equal to the bit to gru_kws.fixed.spotter. */
#include "kws_cascade.h"

#include <string.h>

#define PAST (KWS_LONGEST_LAG + 1)

static void rest(kws_listener_t *commands) {
  kws_listener_init(commands);
  commands->network = kws_resting_network;
}

static const int16_t *past_frame(const kws_cascade_t *cascade, int32_t age) {
  const int32_t place = cascade->newest - age;
  return cascade->past[place < 0 ? place + PAST : place];
}

void kws_cascade_init(kws_cascade_t *cascade, kws_listener_t *commands) {
  rest(commands);
  kws_waker_listener_init(&cascade->wake);
  cascade->newest = cascade->stored = cascade->lag = cascade->first_lag = 0;
  cascade->running = cascade->restarts = false;
}

int16_t *kws_cascade_next_frame(kws_cascade_t *cascade) {
  cascade->newest = (uint8_t)(cascade->newest + 1 < PAST ? cascade->newest + 1 : 0);
  if (cascade->stored < PAST) {
    cascade->stored++;
  }
  return cascade->past[cascade->newest];
}

/* A sentence that began in the wake window is followed to its end. */
static bool is_needed(const kws_cascade_t *cascade, const kws_listener_t *commands,
                      const kws_detector_t *detector) {
#if KWS_PHRASES
  if (cascade->running && !kws_detector_is_open(detector, 0)) {
    const int32_t begun = kws_decoder_begun(&commands->decoder);
    return begun && kws_detector_is_open(detector, begun + cascade->lag);
  }
#else
  (void)cascade, (void)commands;
#endif
  return kws_detector_is_open(detector, 0);
}

void kws_cascade_hop(kws_cascade_t *cascade, kws_listener_t *commands,
                     kws_listener_scratch_t *scratch, const kws_vocabulary_t *vocabulary,
                     const kws_detector_t *detector, bool awake) {
  if (awake) {
    memcpy(kws_waker_listener_next_frame(&cascade->wake), cascade->past[cascade->newest],
           sizeof cascade->past[0]);
  }
  kws_waker_listener_hop(&cascade->wake, &cascade->scratch, &kws_waker_own_vocabulary, awake);

  if (cascade->restarts) {
    rest(commands);
    cascade->lag = cascade->first_lag;
    cascade->restarts = false;
  }
  const bool has_frame = awake || cascade->lag;
  if (!awake && cascade->lag) {
    cascade->lag--;
  } else if (!awake) {
    cascade->stored = 0;
  }
  const bool needed = is_needed(cascade, commands, detector);
  if (needed) {
    if (has_frame) {
      memcpy(kws_listener_next_frame(commands), past_frame(cascade, cascade->lag),
             sizeof cascade->past[0]);
    }
    kws_listener_hop(commands, scratch, vocabulary, has_frame);
  } else if (cascade->running) {
    rest(commands);
    cascade->lag = 0;
  }
  cascade->running = needed;
  commands->scores[KWS_WAKE_LABEL] = cascade->wake.scores[KWS_FIRST_WORD];
}

bool kws_cascade_span(const kws_cascade_t *cascade, const kws_listener_t *commands,
                      const kws_vocabulary_t *vocabulary, uint16_t label, int32_t *start,
                      int32_t *end) {
  if (label == KWS_WAKE_LABEL) {
    kws_waker_listener_span(&cascade->wake, &kws_waker_own_vocabulary, KWS_FIRST_WORD, start, end);
    return false;
  }
  const bool decoded = kws_listener_span(commands, vocabulary, label, start, end);
  *start += cascade->lag;
  *end += cascade->lag;
  return decoded;
}

void kws_cascade_wake(kws_cascade_t *cascade, int32_t hops_ago) {
  const int32_t most = cascade->stored < KWS_LONGEST_LAG ? cascade->stored : KWS_LONGEST_LAG;
  int32_t best = hops_ago + KWS_EARLY_HOPS < most ? hops_ago + KWS_EARLY_HOPS : most;
  /* It starts in the next hop, by when each frame is a hop older. */
  for (int32_t lag = best - 1; lag > 0 && lag >= hops_ago - KWS_LATE_HOPS; lag--) {
    if (past_frame(cascade, lag - 1)[0] < past_frame(cascade, best - 1)[0]) {
      best = lag;
    }
  }
  cascade->first_lag = (uint8_t)best;
  cascade->running = cascade->restarts = true;
}
