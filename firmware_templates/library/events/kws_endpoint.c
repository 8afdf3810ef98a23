#include "kws_endpoint.h"

/* In hops. benchmarks/end_of_speech.py measures what they give. */
typedef struct {
  uint16_t deaf;                   /* how long the sign may go on after an event */
  uint16_t least;                  /* fewer hops of it are a noise */
  uint16_t start_delay, end_delay; /* how far it is behind the speech */
  uint16_t lingers;                /* how much of a pause it covers */
} timing_t;

static const timing_t timings[] = {
    [KWS_BY_PHONEMES] = {KWS_HOPS_OF(120), KWS_FRAMES_PER_STEP + 1, KWS_HOPS_OF(280),
                         KWS_HOPS_OF(180), 0},
    [KWS_BY_SILENCE] = {KWS_HOPS_OF(400), KWS_HOPS_OF(200), KWS_HOPS_OF(200), KWS_HOPS_OF(380),
                        KWS_HOPS_OF(160)},
};

static uint16_t later(uint16_t hops) { return (uint16_t)(hops + (hops < UINT16_MAX)); }

void kws_endpoint_init(kws_endpoint_t *endpoint, kws_sign_t sign, uint16_t pause, uint16_t patience,
                       uint16_t longest) {
  const timing_t *timing = &timings[sign];
  *endpoint = (kws_endpoint_t){
      .pause = (uint16_t)(pause > timing->lingers ? pause - timing->lingers : 1),
      .patience = patience,
      .longest = longest > patience ? longest : patience,
      .deaf = timing->deaf,
  };
}

void kws_endpoint_skip(kws_endpoint_t *endpoint, kws_sign_t sign) {
  endpoint->deaf = (uint16_t)(timings[sign].end_delay + KWS_HOPS_OF(100));
  endpoint->first = later(endpoint->first);
  endpoint->last = later(endpoint->last);
}

bool kws_endpoint_step(kws_endpoint_t *endpoint, kws_sign_t sign, bool speech, int32_t *start,
                       int32_t *end) {
  const timing_t *timing = &timings[sign];
  endpoint->age = later(endpoint->age);
  endpoint->first = endpoint->heard ? later(endpoint->first) : 0;
  endpoint->last = later(endpoint->last);
  if (endpoint->deaf) {
    endpoint->deaf--;
  } else if (speech) {
    endpoint->heard = later(endpoint->heard);
    endpoint->last = 0;
  }
  const bool paused = endpoint->last > endpoint->pause;
  if (endpoint->heard >= timing->least) {
    *start = endpoint->first + timing->start_delay;
    *end = endpoint->last + timing->end_delay;
    *end = *end < *start ? *end : *start - 1;
    return paused || endpoint->age >= endpoint->longest;
  }
  if (paused) {
    endpoint->heard = 0;
  }
  *start = *end = 0;
  return !endpoint->heard && endpoint->age >= endpoint->patience;
}
