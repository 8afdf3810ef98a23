/* Prints the words that a PDM microphone hears, with Zephyr 3.7 or later. */
#include <zephyr/audio/dmic.h>
#include <zephyr/kernel.h>

#include "kws.h"
#include "kws_input.h"
#include "kws_monitor.h"

#define BLOCK_BYTES (320 * sizeof(int16_t))
enum { BLOCKS_PER_REPORT = 100, QUEUE_BLOCKS = 8, START_MS = 500, TWO_BLOCKS_MS = 40 };

/* Besides those in its queue, the driver holds two blocks, and this program one. */
K_MEM_SLAB_DEFINE_STATIC(blocks, BLOCK_BYTES, QUEUE_BLOCKS + 3, 4);

/* Zephyr leaves the PDM's own gain at 0 dB, at which speech is quiet. */
static const kws_input_format_t format = {.rate = &kws_input_16000_hz, .word_bits = 16, .gain = 6};

static kws_state_t state;
static kws_input_t input;
static kws_monitor_t monitor;

static void on_word(const kws_event_t *event, void *user) {
  printk("%s\n", kws_label_text(&state, event->label));
}

static void on_samples(const int16_t *pcm, size_t count, void *user) {
  kws_monitor_process(&monitor, pcm, count);
  kws_process(&state, pcm, count, on_word, NULL);
}

static int configure(const struct device *microphone) {
  struct pcm_stream_cfg stream = {
      .pcm_rate = KWS_SAMPLE_RATE, .pcm_width = 16, .block_size = BLOCK_BYTES, .mem_slab = &blocks};
  struct dmic_cfg settings = {
      .io = {.min_pdm_clk_freq = 1200000,
             .max_pdm_clk_freq = 3250000,
             .min_pdm_clk_dc = 40,
             .max_pdm_clk_dc = 60},
      .streams = &stream,
      .channel = {.req_num_streams = 1,
                  .req_num_chan = 1,
                  .req_chan_map_lo = dmic_build_channel_map(0, 0, PDM_CHAN_LEFT)},
  };
  return device_is_ready(microphone) ? dmic_configure(microphone, &settings) : -ENODEV;
}

/* Returns when the driver has stopped. It does so when its queue is full, and only a block that
 * fails to come tells. */
static void spot(const struct device *microphone) {
  for (unsigned block = 1;; block++) {
    void *samples = NULL;
    size_t bytes = 0;
    if (dmic_read(microphone, 0, &samples, &bytes, block == 1 ? START_MS : TWO_BLOCKS_MS) != 0) {
      return;
    }
    kws_input_process(&input, samples, bytes / sizeof(int16_t), on_samples, NULL);
    k_mem_slab_free(&blocks, samples);

    kws_levels_t levels;
    if (block % BLOCKS_PER_REPORT == 0 && kws_monitor_read(&monitor, &levels)) {
      printk("level %d dBFS, noise floor %d dBFS, clipped %u\n", levels.level_dbfs,
             levels.noise_floor_dbfs, (unsigned)levels.clipped);
    }
  }
}

int main(void) {
  const struct device *const microphone = DEVICE_DT_GET(DT_NODELABEL(dmic_dev));
  kws_init(&state);
  kws_input_init(&input, &format);
  kws_monitor_init(&monitor);

  int error = configure(microphone);
  while (!error && !(error = dmic_trigger(microphone, DMIC_TRIGGER_START))) {
    spot(microphone);
    printk("Audio was lost.\n");
    kws_reset(&state);
    error = dmic_trigger(microphone, DMIC_TRIGGER_STOP);
  }
  printk("The microphone failed with error %d.\n", error);
  return 0;
}
