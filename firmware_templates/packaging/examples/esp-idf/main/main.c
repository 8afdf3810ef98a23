/* Prints the words that an I2S microphone such as the INMP441 hears, with ESP-IDF 5 or later.
 * Tie the microphone's L/R pin to ground, and pull SD down with 100 kOhm, since it floats between
 * the microphone's words. */
#include <stdio.h>

#include "driver/i2s_std.h"
#include "esp_attr.h"
#include "kws.h"
#include "kws_input.h"
#include "kws_monitor.h"
#include "sdkconfig.h"

/* SD must not be a strapping pin, where the resistor would choose how the chip boots. On the
 * ESP32-C3 those are GPIO 2, 8 and 9. */
#if CONFIG_IDF_TARGET_ESP32 /* its GPIO 6 to 11 belong to the flash */
#define PIN_SCK GPIO_NUM_26
#define PIN_WS GPIO_NUM_25
#define PIN_SD GPIO_NUM_33
#else
#define PIN_SCK GPIO_NUM_4
#define PIN_WS GPIO_NUM_5
#define PIN_SD GPIO_NUM_6
#endif

enum { BLOCK_FRAMES = 320, BLOCKS_PER_REPORT = 100, TIMEOUT_MS = 1000 };

static const kws_input_format_t format = {
    .rate = &kws_input_16000_hz, .word_bits = 32, .channels = 2, .channel = 0, .gain = 8};

static kws_state_t state;
static kws_input_t input;
static kws_monitor_t monitor;
static volatile bool audio_was_lost;

static IRAM_ATTR bool on_overflow(i2s_chan_handle_t channel, i2s_event_data_t *event, void *user) {
  audio_was_lost = true;
  return false;
}

static void on_word(const kws_event_t *event, void *user) {
  puts(kws_label_text(&state, event->label));
}

static void on_samples(const int16_t *pcm, size_t count, void *user) {
  kws_monitor_process(&monitor, pcm, count);
  kws_process(&state, pcm, count, on_word, NULL);
}

static i2s_chan_handle_t start_microphone(void) {
  i2s_chan_config_t dma = I2S_CHANNEL_DEFAULT_CONFIG(I2S_NUM_AUTO, I2S_ROLE_MASTER);
  dma.dma_frame_num = BLOCK_FRAMES;
  const i2s_std_config_t bus = {
      .clk_cfg = I2S_STD_CLK_DEFAULT_CONFIG(16000),
      .slot_cfg =
          I2S_STD_PHILIPS_SLOT_DEFAULT_CONFIG(I2S_DATA_BIT_WIDTH_32BIT, I2S_SLOT_MODE_STEREO),
      .gpio_cfg = {.mclk = I2S_GPIO_UNUSED,
                   .bclk = PIN_SCK,
                   .ws = PIN_WS,
                   .dout = I2S_GPIO_UNUSED,
                   .din = PIN_SD},
  };
  const i2s_event_callbacks_t callbacks = {.on_recv_q_ovf = on_overflow};
  i2s_chan_handle_t microphone = NULL;
  ESP_ERROR_CHECK(i2s_new_channel(&dma, NULL, &microphone));
  ESP_ERROR_CHECK(i2s_channel_init_std_mode(microphone, &bus));
  ESP_ERROR_CHECK(i2s_channel_register_event_callback(microphone, &callbacks, NULL));
  ESP_ERROR_CHECK(i2s_channel_enable(microphone));
  return microphone;
}

void app_main(void) {
  kws_init(&state);
  kws_input_init(&input, &format);
  kws_monitor_init(&monitor);
  i2s_chan_handle_t microphone = start_microphone();

  for (unsigned block = 1;; block++) {
    static int32_t frames[BLOCK_FRAMES][2];
    size_t bytes = 0;
    ESP_ERROR_CHECK(i2s_channel_read(microphone, frames, sizeof frames, &bytes, TIMEOUT_MS));
    if (audio_was_lost) {
      audio_was_lost = false;
      kws_reset(&state);
      puts("Audio was lost.");
    }
    kws_input_process(&input, frames, bytes / sizeof frames[0], on_samples, NULL);

    kws_levels_t levels;
    if (block % BLOCKS_PER_REPORT == 0 && kws_monitor_read(&monitor, &levels)) {
      printf("level %d dBFS, noise floor %d dBFS, clipped %u\n", levels.level_dbfs,
             levels.noise_floor_dbfs, (unsigned)levels.clipped);
    }
  }
}
