/* Runs the input stage and the monitor on files, for test_input_stage.py.
 * format.bin holds int32 values: the fields of a format, then the frames of each call. */
#include "kws_input.h"
#include "kws_monitor.h"
#include "semihosting.h"

enum { MAX_BYTES = 8000 };

static kws_input_t input;
static kws_monitor_t monitor;
static uint32_t frames[MAX_BYTES / 4];
static int16_t pcm[MAX_BYTES + KWS_INPUT_BLOCK_SAMPLES];
static const int16_t *last_block;

static void keep(const int16_t *samples, size_t count, void *user) {
  size_t *kept = user;
  for (size_t i = 0; i < count; i++) {
    pcm[(*kept)++] = samples[i];
  }
}

static void note(const int16_t *samples, size_t count, void *user) {
  (void)count;
  (void)user;
  last_block = samples;
}

/* The call whose cost is measured. */
__attribute__((noinline)) bool one_hop(size_t count) {
  kws_input_process(&input, frames, count, note, NULL);
  return last_block != NULL;
}

int main(void) {
  const kws_input_rate_t *const rates[] = {&kws_input_8000_hz,  &kws_input_16000_hz,
                                           &kws_input_32000_hz, &kws_input_44100_hz,
                                           &kws_input_48000_hz, NULL};
  const int script = host_open("format.bin", HOST_READ), words = host_open("words.bin", HOST_READ);
  const int samples = host_open("pcm.bin", HOST_WRITE),
            levels = host_open("levels.bin", HOST_WRITE);
  int32_t field[7];
  host_read(script, field, sizeof field);
  const kws_input_format_t format = {rates[field[0]],   (uint8_t)field[1], (uint8_t)field[2],
                                     field[3] != 0,     (uint8_t)field[4], (uint8_t)field[5],
                                     (uint16_t)field[6]};
  const bool valid = kws_input_init(&input, &format);
  host_write(host_open("valid.bin", HOST_WRITE), &valid, sizeof valid);
  kws_monitor_init(&monitor);

  const size_t frame_bytes = (size_t)(field[1] / 8 * (field[4] ? field[4] : 1));
  for (uint32_t count = 0; host_read(script, &count, sizeof count);) {
    size_t kept = 0;
    host_read(words, frames, count * frame_bytes);
    kws_input_process(&input, frames, count, keep, &kept);
    kws_monitor_process(&monitor, pcm, kept);
    host_write(samples, pcm, kept * sizeof *pcm);
  }
  /* The second read must find nothing. */
  for (kws_levels_t got; kws_monitor_read(&monitor, &got);) {
    const int32_t row[] = {got.level_dbfs, got.noise_floor_dbfs, got.dc_offset,
                           (int32_t)got.clipped};
    host_write(levels, row, sizeof row);
  }
  uint32_t hop_frames = 0;
  const int measure = host_open("measure.bin", HOST_READ);
  return measure >= 0 && !(host_read(measure, &hop_frames, 4) && one_hop(hop_frames));
}
