/* Prints the words in a capture whose first channel is the microphone, and whose second is what
 * the device played. On Debian, with libspeexdsp-dev:
 *
 *   cc -O2 -I../../src main.c kws_echo.c $(find ../../src -name '*.c') -lspeexdsp
 *   ffmpeg -i capture.wav -ar 16000 -f s16le - | ./a.out */
#include <stdio.h>

#include "kws.h"
#include "kws_echo.h"
#include "kws_input.h"

enum { BLOCK_FRAMES = 160 };

static const kws_input_format_t format = {.rate = &kws_input_16000_hz, .word_bits = 16, .gain = 2};

static kws_state_t state;
static kws_input_t input;
static kws_echo_t echo;

static void on_word(const kws_event_t *event, void *user) {
  (void)user;
  printf("%.2f %s\n", (double)event->sample / KWS_SAMPLE_RATE,
         kws_label_text(&state, event->label));
}

static void on_samples(const int16_t *pcm, size_t count, void *user) {
  kws_process(&state, pcm, count, on_word, user);
}

static void on_clean(const int16_t *pcm, size_t count, void *user) {
  kws_input_process(&input, pcm, count, on_samples, user);
}

int main(void) {
  kws_init(&state);
  kws_set_sleep(&state, false); /* during playback, beside which it would wake too late */
  kws_input_init(&input, &format);
  kws_echo_init(&echo);

  int16_t frames[BLOCK_FRAMES][2];
  for (size_t count = 0; (count = fread(frames, sizeof frames[0], BLOCK_FRAMES, stdin)) > 0;) {
    int16_t heard[BLOCK_FRAMES];
    int16_t played[BLOCK_FRAMES];
    for (size_t i = 0; i < count; i++) {
      heard[i] = frames[i][0];
      played[i] = frames[i][1];
    }
    kws_echo_process(&echo, heard, played, count, on_clean, NULL);
  }
  kws_echo_free(&echo);
  return 0;
}
