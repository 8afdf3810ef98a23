/* Runs the front end and sleep on in.bin, which it takes in blocks of changing length and
 * alignment. For each hop, out.bin gets the features, the sleep filter's state and whether to be
 * awake. */
#include <string.h>

#include "kws_frontend.h"
#include "kws_sleep.h"
#include "semihosting.h"

#ifdef __arm__
#include "../interrupts.h"
#endif

static kws_frontend_t frontend;
static kws_frontend_scratch_t scratch;
static kws_sleep_t sleep;
static int16_t pcm[KWS_HOP_SAMPLES + 1];
static int16_t features[KWS_FEATURE_COUNT];

int main(void) {
  const int in = host_open("in.bin", HOST_READ);
  const int out = host_open("out.bin", HOST_WRITE);
#ifdef __arm__
  start_interrupts();
#endif
  kws_frontend_init(&frontend);
  kws_sleep_init(&sleep);
  for (size_t hop = 0; host_read(in, pcm + hop % 2, sizeof pcm - sizeof *pcm); hop++) {
    const int16_t *next = pcm + hop % 2;
    next += kws_frontend_take(&frontend, next, 1 + hop % 19);
    kws_frontend_take(&frontend, next, KWS_HOP_SAMPLES);
    memset(&scratch, 0x7F, sizeof scratch);
    kws_frontend_features(&frontend, &scratch, features);
    const int16_t *newest = frontend.signal + KWS_SIGNAL_SAMPLES - KWS_HOP_SAMPLES;
    const int32_t awake = kws_sleep_step(&sleep, newest);
    kws_frontend_advance(&frontend);
    host_write(out, features, sizeof features);
    host_write(out, &sleep.rising, sizeof sleep.rising);
    host_write(out, &awake, sizeof awake);
  }
  return 0;
}
