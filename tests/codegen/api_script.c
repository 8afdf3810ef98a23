/* Makes the calls that script.bin lists. Writes the state after each to states.bin, and every
 * event to events.bin. It runs on this computer and in QEMU. */
#include "kws.h"

#ifdef __arm__
#include "semihosting.h"
typedef int file_t;
#else
#include <stdio.h>
typedef FILE *file_t;
#define HOST_READ "rb"
#define HOST_WRITE "wb"
#define host_open fopen
#define host_read(file, data, size) fread(data, 1, size, file)
#define host_write(file, data, size) fwrite(data, 1, size, file)
#endif

enum { PROCESS, PROCESS_UNHEARD, RESET, SENSITIVITY, SLEEP, COUNT, RESET_ON_EVENT };
enum { WORD_ON = RESET_ON_EVENT + 1, WORD_OFF, WORD_READIEST, WINDOW };
enum { MAX_SAMPLES = 4000 };

static kws_state_t state;
static int16_t samples[MAX_SAMPLES];
static bool reset_on_event;

static void on_event(const kws_event_t *event, void *user) {
  const int64_t fields[] = {(int64_t)event->sample, event->label, event->score,
                            (int64_t)event->start, (int64_t)event->end};
  host_write(*(file_t *)user, fields, sizeof fields);
  if (reset_on_event) {
    kws_reset(&state);
  }
}

int main(void) {
  file_t script = host_open("script.bin", HOST_READ);
  file_t states = host_open("states.bin", HOST_WRITE);
  file_t events = host_open("events.bin", HOST_WRITE);

  /* kws_init must not count on zeroed memory. */
  for (size_t i = 0; i < sizeof state; i++) {
    ((unsigned char *)&state)[i] = 0xA5;
  }
  kws_init(&state);

  int64_t call[2];
  while (host_read(script, call, sizeof call) == sizeof call) {
    if (call[0] == PROCESS || call[0] == PROCESS_UNHEARD) {
      /* At the array's end, so that a sanitizer sees any overrun and odd counts are unaligned. */
      const size_t count = (size_t)call[1];
      int16_t *pcm = count ? samples + MAX_SAMPLES - count : NULL;
      if (count && host_read(script, pcm, 2 * count) != 2 * count) {
        return 1;
      }
      kws_process(&state, pcm, count, call[0] == PROCESS ? on_event : NULL, &events);
    } else if (call[0] == RESET) {
      kws_reset(&state);
    } else if (call[0] == SENSITIVITY) {
      kws_set_sensitivity(&state, (int)call[1]);
    } else if (call[0] == SLEEP) {
      kws_set_sleep(&state, call[1] != 0);
    } else if (call[0] == COUNT) {
      state.samples = (uint64_t)call[1];
    } else if (call[0] == WORD_ON || call[0] == WORD_OFF) {
      kws_set_word_enabled(&state, (int)call[1], call[0] == WORD_ON);
    } else if (call[0] == WORD_READIEST) {
      kws_set_word_sensitivity(&state, (int)call[1], 100);
    } else if (call[0] == WINDOW) {
      kws_set_window_open(&state, call[1] != 0);
      if (kws_is_window_open(&state) != (call[1] != 0)) {
        return 2;
      }
    } else {
      reset_on_event = true;
    }
    const int16_t awake = kws_is_awake(&state);
    host_write(states, &awake, sizeof awake);
    static const int16_t zeros[KWS_FEATURE_COUNT];
    const int16_t *newest = kws_listener_frame(&state.listener);
    host_write(states, awake ? newest : zeros, sizeof zeros);
    host_write(states, kws_scores(&state), KWS_LABEL_COUNT * sizeof(int16_t));
  }
  return 0;
}
