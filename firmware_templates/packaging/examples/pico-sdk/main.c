/* Prints the words that an I2S microphone such as the INMP441 hears, over USB and the UART.
 * Wire SCK to GP10, WS to GP11 and SD to GP12, tie L/R to ground, and pull SD down with 100 kOhm.
 */
#include <stdio.h>

#include "i2s_microphone.h"
#include "kws.h"
#include "kws_input.h"
#include "kws_monitor.h"
#include "pico/stdlib.h"

enum { PIN_SCK = 10, PIN_SD = 12, BLOCKS_PER_REPORT = 200 };

static const kws_input_format_t format = {
    .rate = &kws_input_16000_hz, .word_bits = 32, .channels = 2, .channel = 0, .gain = 8};

static kws_state_t state;
static kws_input_t input;
static kws_monitor_t monitor;

static void on_word(const kws_event_t *event, void *user) {
  puts(kws_label_text(&state, event->label));
}

static void on_samples(const int16_t *pcm, size_t count, void *user) {
  kws_monitor_process(&monitor, pcm, count);
  kws_process(&state, pcm, count, on_word, NULL);
}

int main(void) {
  stdio_init_all();
  kws_init(&state);
  kws_input_init(&input, &format);
  kws_monitor_init(&monitor);
  i2s_start(PIN_SCK, PIN_SD);

  for (unsigned block = 1;; block++) {
    bool lost = false;
    const i2s_block_t *frames = i2s_read(&lost);
    if (lost) {
      kws_reset(&state);
      puts("Audio was lost.");
    }
    kws_input_process(&input, frames, I2S_BLOCK_FRAMES, on_samples, NULL);

    kws_levels_t levels;
    if (block % BLOCKS_PER_REPORT == 0 && kws_monitor_read(&monitor, &levels)) {
      printf("level %d dBFS, noise floor %d dBFS, clipped %u\n", levels.level_dbfs,
             levels.noise_floor_dbfs, (unsigned)levels.clipped);
    }
  }
}
