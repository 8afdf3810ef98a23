/* The input stage: a microphone's words in, and the 16 kHz mono samples of kws_process out.
 *
 *   static void on_samples(const int16_t *pcm, size_t sample_count, void *user) {
 *     kws_process(&state, pcm, sample_count, on_event, NULL);
 *   }
 *
 *   static kws_input_t input;
 *   const kws_input_format_t i2s = {.rate = &kws_input_48000_hz, .word_bits = 32, .channels = 2};
 *   kws_input_init(&input, &i2s);
 *   for (;;) kws_input_process(&input, frames, frame_count, on_samples, NULL); */
#ifndef KWS_INPUT_H
#define KWS_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The samples of each callback: 10 ms. */
#define KWS_INPUT_BLOCK_SAMPLES 160
#define KWS_INPUT_MAX_GAIN 256

/* A rate is an object, so that the linker keeps only the filter that the program names. */
typedef struct kws_input_rate kws_input_rate_t;
extern const kws_input_rate_t kws_input_8000_hz, kws_input_16000_hz, kws_input_32000_hz,
    kws_input_44100_hz, kws_input_48000_hz;

/* Only `rate` and `word_bits` must be set. */
typedef struct {
  const kws_input_rate_t *rate;
  /* The size of a word in memory: 16 or 32, or 24 for three bytes with the lowest first. */
  uint8_t word_bits;
  /* 0 if the sample starts at the word's top bit, as in I2S. Otherwise it is in this many of the
   * lowest bits, such as 12 for most ADCs, and the bits above it are ignored. */
  uint8_t right_aligned_bits;
  bool is_unsigned;
  /* The words in a frame (0 is taken as 1), and the one to listen to, counted from 0. */
  uint8_t channels, channel;
  /* A factor up to KWS_INPUT_MAX_GAIN (0 is taken as 1). Above 1, DC is removed as well, since it
   * would be amplified into clipping. */
  uint16_t gain;
} kws_input_format_t;

/* `pcm` lasts until the callback returns. */
typedef void (*kws_input_callback_t)(const int16_t *pcm, size_t sample_count, void *user);

/* Only the library writes its fields. */
typedef struct {
  kws_input_format_t format;
  int32_t dc_offset;
  uint32_t filled;          /* frames of the current block */
  int16_t signal[36 + 480]; /* the longest filter's history, then a block at the highest rate */
  int16_t pcm[KWS_INPUT_BLOCK_SAMPLES];
} kws_input_t;

/* Starts afresh, as also after lost audio. For a format that is not valid it returns false, and
 * kws_input_process then does nothing. */
bool kws_input_init(kws_input_t *input, const kws_input_format_t *format);

/* Takes any number of frames (not words or bytes), and calls `on_samples` for each 10 ms that they
 * complete. `frames` needs only the alignment of its words, and is not kept. */
void kws_input_process(kws_input_t *input, const void *frames, size_t frame_count,
                       kws_input_callback_t on_samples, void *user);

#ifdef __cplusplus
}
#endif

#endif
