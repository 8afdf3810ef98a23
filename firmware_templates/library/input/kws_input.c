/* Equal to the bit to gru_kws.fixed.input_stage, on every core. */
#include "kws_input.h"

#include <string.h>

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#define ALIGNED __attribute__((aligned(4)))
#else
#define INLINE static inline
#define ALIGNED
#endif

#include "kws_input_filters.h"

enum {
  BLOCK = KWS_INPUT_BLOCK_SAMPLES,
  HALF = 1 << (FILTER_BITS - 1),
  LARGE_MEAN = 8192, /* a block with such a mean is taken for DC at once */
  DC_BLOCKS_LOG2 = 5 /* anything less fades in about 0.3 s */
};

#if defined(__GNUC__) && defined(__ARM_FEATURE_SIMD32) && defined(__thumb2__) &&                   \
    !defined(__ARM_BIG_ENDIAN)
#define HAS_DSP
/* Volatile keeps the order of the source, in which loads follow each other and so pipeline. */
#define UNROLL _Pragma("GCC unroll 20")
#define ACCUMULATE(name, sum, a, b)                                                                \
  __asm__ volatile(name " %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(sum))
#define SATURATE(value, shift)                                                                     \
  __asm__ volatile("ssat %0, #16, %1" shift : "=r"(value) : "r"(value), "I"(FILTER_BITS))

typedef uint32_t pair_t;

INLINE pair_t load_pair(const int16_t *from) {
  pair_t pair;
  __builtin_memcpy(&pair, from, sizeof pair);
  return pair;
}

INLINE int32_t dot(int32_t sum, pair_t a, pair_t b) {
  ACCUMULATE("smlad", sum, a, b);
  return sum;
}

INLINE int16_t amplify(int32_t word, int32_t gain, int32_t bias) {
  ACCUMULATE("smlawb", bias, word, gain);
  SATURATE(bias, "");
  return (int16_t)bias;
}

INLINE int16_t filter_output(int32_t sum) {
  SATURATE(sum, ", asr %2");
  return (int16_t)sum;
}
#else
#define UNROLL

typedef const int16_t *pair_t;

INLINE pair_t load_pair(const int16_t *from) { return from; }

INLINE int32_t dot(int32_t sum, pair_t a, pair_t b) { return sum + a[0] * b[0] + a[1] * b[1]; }

INLINE int16_t saturate(int32_t value) {
  return (int16_t)(value > INT16_MAX ? INT16_MAX : value < INT16_MIN ? INT16_MIN : value);
}

/* (word * gain >> 16) + bias, with no product of over 32 bits. */
INLINE int16_t amplify(int32_t word, int32_t gain, int32_t bias) {
  return saturate((word >> 16) * gain + (((word & 0xFFFF) * gain) >> 16) + bias);
}

INLINE int16_t filter_output(int32_t sum) { return saturate(sum >> FILTER_BITS); }
#endif

/* One block through a polyphase filter that takes `step` samples for `phases` that it gives. */
INLINE void resample(const int16_t *signal, int16_t *pcm, const int16_t *filter, size_t taps,
                     size_t step, size_t phases) {
  size_t phase = 0;
  for (const int16_t *const end = pcm + BLOCK; pcm != end; pcm++) {
    const int16_t *row = filter + phase * taps;
    int32_t sum = HALF;
    UNROLL
    for (size_t tap = 0; tap < taps; tap += 2) {
      sum = dot(sum, load_pair(signal + tap), load_pair(row + tap));
    }
    *pcm = filter_output(sum);
    signal += step / phases;
    phase += step % phases;
    if (phase >= phases) {
      phase -= phases;
      signal++;
    }
  }
}

static void from_8000(const int16_t *signal, int16_t *pcm) {
  resample(signal, pcm, filter_8000, TAPS_8000, STEP_8000, PHASES_8000);
}

static void from_16000(const int16_t *signal, int16_t *pcm) {
  memcpy(pcm, signal, BLOCK * sizeof *pcm);
}

static void from_32000(const int16_t *signal, int16_t *pcm) {
  resample(signal, pcm, filter_32000, TAPS_32000, STEP_32000, PHASES_32000);
}

static void from_44100(const int16_t *signal, int16_t *pcm) {
  resample(signal, pcm, filter_44100, TAPS_44100, STEP_44100, PHASES_44100);
}

#ifdef HAS_DSP
/* What resample() gives at 48 kHz, in a third of the time. Every third tap but the centre is zero,
 * which leaves twelve pairs of taps. The last six mirror the first six, so r4 to r9 hold them all.
 * Four outputs at a time, in r2, r3, r10 and r11, share each pair of samples. */
__attribute__((naked, noinline)) static void
third_band(__attribute__((unused)) const int16_t *signal, __attribute__((unused)) int16_t *pcm,
           __attribute__((unused)) const int16_t *filter) {
  __asm__(".macro kws_taps sum, samples, pair\n"
          "  .irp n, 4, 5, 6, 7, 8, 9\n"
          "    .if \\pair == \\n - 4\n"
          "      smlad \\sum, \\samples, r\\n, \\sum\n"
          "    .elseif \\pair == 15 - \\n\n"
          "      smladx \\sum, \\samples, r\\n, \\sum\n"
          "    .endif\n"
          "  .endr\n"
          ".endm\n"
          ".macro kws_outputs samples, pair\n"
          "  kws_taps r2, \\samples, \\pair\n"
          "  kws_taps r3, \\samples, \\pair-1\n"
          "  kws_taps r10, \\samples, \\pair-2\n"
          "  kws_taps r11, \\samples, \\pair-3\n"
          ".endm\n"
          "  push {r4-r11, lr}\n"
          "  .irp n, 4, 5, 6, 7, 8, 9\n"
          "    ldr r\\n, [r2, #6 * (\\n - 4)]\n"
          "  .endr\n"
          "  ldrsh r2, [r2, #34]\n"
          "  add r3, r1, #320\n"
          "  push {r2, r3}\n" /* the centre tap, and the end of the output */
          "1:\n"
          "  ldr lr, [sp]\n"
          "  ldrsh r2, [r0, #34]\n"
          "  ldrsh r3, [r0, #40]\n"
          "  ldrsh r10, [r0, #46]\n"
          "  ldrsh r11, [r0, #52]\n"
          "  mov r12, #1 << 13\n"
          "  .irp sum, r2, r3, r10, r11\n"
          "    smlabb \\sum, \\sum, lr, r12\n"
          "  .endr\n"
          "  .irp pair, 0, 2, 4, 6, 8, 10, 12\n"
          "    ldr r12, [r0, #6 * \\pair]\n"
          "    ldr lr, [r0, #6 * \\pair + 6]\n"
          "    kws_outputs r12, \\pair\n"
          "    kws_outputs lr, \\pair+1\n"
          "  .endr\n"
          "  ldr r12, [r0, #6 * 14]\n"
          "  ldr lr, [sp, #4]\n"
          "  kws_outputs r12, 14\n"
          "  adds r0, #24\n"
          "  .irp sum, r2, r3, r10, r11\n"
          "    ssat \\sum, #16, \\sum, asr #14\n"
          "  .endr\n"
          "  .irp sum, r2, r3, r10, r11\n"
          "    strh \\sum, [r1], #2\n"
          "  .endr\n"
          "  cmp r1, lr\n"
          "  bne 1b\n"
          "  add sp, #8\n"
          "  pop {r4-r11, pc}\n"
          ".purgem kws_taps\n"
          ".purgem kws_outputs\n");
}
#endif

static void from_48000(const int16_t *signal, int16_t *pcm) {
#ifdef HAS_DSP
  third_band(signal, pcm, filter_48000);
#else
  resample(signal, pcm, filter_48000, TAPS_48000, STEP_48000, PHASES_48000);
#endif
}

struct kws_input_rate {
  void (*resample)(const int16_t *signal, int16_t *pcm);
  uint16_t block_frames, history;
};

const kws_input_rate_t kws_input_8000_hz = {from_8000, 80, TAPS_8000};
const kws_input_rate_t kws_input_16000_hz = {from_16000, 160, 0};
const kws_input_rate_t kws_input_32000_hz = {from_32000, 320, TAPS_32000};
const kws_input_rate_t kws_input_44100_hz = {from_44100, 441, TAPS_44100};
const kws_input_rate_t kws_input_48000_hz = {from_48000, 480, TAPS_48000};

INLINE uint32_t read_word(const uint8_t *bytes, size_t size) {
  if (size == 3) {
    return bytes[0] + ((uint32_t)bytes[1] << 8) + ((uint32_t)bytes[2] << 16);
  }
  const void *word = bytes;
  return size == 2 ? *(const uint16_t *)word : *(const uint32_t *)word;
}

/* Append the chosen channel of `count` frames to the block. `size` is a constant. */
INLINE void unpack(kws_input_t *input, const uint8_t *frames, size_t count, size_t size) {
  const kws_input_format_t *format = &input->format;
  /* One multiply-accumulate moves a sample to the top of its word, and makes it signed. */
  uint32_t align = (uint32_t)1 << (32 - format->right_aligned_bits);
  const uint32_t sign = (uint32_t)format->is_unsigned << 31;
  const int32_t gain = format->gain, bias = -input->dc_offset;
  const size_t stride = size * format->channels;
  const uint8_t *words = frames + size * format->channel;
  int16_t *to = input->signal + format->rate->history + input->filled;
#ifdef HAS_DSP
  /* Sixteen at a time, with the loads in fours so that they pipeline. The empty statements keep the
   * compiler from rewriting that, and the product with `align`, into slower code. */
  size_t third = 3 * stride;
  __asm__("" : "+r"(align), "+r"(third));
  for (const int16_t *const end = to + (count & ~(size_t)15); to != end; to += 16) {
    UNROLL
    for (size_t i = 0; i < 16; i += 4) {
      const uint32_t four[] = {read_word(words, size), read_word(words + stride, size),
                               read_word(words + 2 * stride, size), read_word(words + third, size)};
      __asm__ volatile("" : "+r"(words) : "r"(four[0]), "r"(four[1]), "r"(four[2]), "r"(four[3]));
      __asm__ volatile("add %0, %0, %1, lsl #2" : "+r"(words) : "r"(stride));
      UNROLL
      for (size_t j = 0; j < 4; j++) {
        to[i + j] = amplify((int32_t)(four[j] * align + sign), gain, bias);
      }
    }
  }
  count %= 16;
#endif
  for (size_t i = 0; i < count; i++) {
    to[i] = amplify((int32_t)(read_word(words + i * stride, size) * align + sign), gain, bias);
  }
}

static void follow_dc_offset(kws_input_t *input) {
  ALIGNED static const int16_t ones[] = {1, 1};
  /* From this start the sum stays positive, so the division rounds down. */
  int32_t sum = 32768 * BLOCK;
  UNROLL
  for (size_t i = 0; i < BLOCK; i += 8) {
    const int16_t *pcm = input->pcm + i;
    const pair_t four[] = {load_pair(pcm), load_pair(pcm + 2), load_pair(pcm + 4),
                           load_pair(pcm + 6)};
    UNROLL
    for (size_t j = 0; j < 4; j++) {
      sum = dot(sum, four[j], load_pair(ones));
    }
  }
  const int32_t mean = sum / BLOCK - 32768;
  const bool large = mean > LARGE_MEAN || mean < -LARGE_MEAN;
  input->dc_offset += large ? mean : (mean + (1 << (DC_BLOCKS_LOG2 - 1))) >> DC_BLOCKS_LOG2;
}

bool kws_input_init(kws_input_t *input, const kws_input_format_t *format) {
  kws_input_format_t full = *format;
  full.right_aligned_bits = full.right_aligned_bits ? full.right_aligned_bits : full.word_bits;
  full.channels = full.channels ? full.channels : 1;
  full.gain = full.gain ? full.gain : 1;
  const bool valid = full.rate && full.channel < full.channels && full.gain <= KWS_INPUT_MAX_GAIN &&
                     (full.word_bits == 16 || full.word_bits == 24 || full.word_bits == 32) &&
                     full.right_aligned_bits <= full.word_bits;
  memset(input, 0, sizeof *input);
  if (valid) {
    input->format = full;
  }
  return valid;
}

void kws_input_process(kws_input_t *input, const void *frames, size_t frame_count,
                       kws_input_callback_t on_samples, void *user) {
  const kws_input_rate_t *rate = input->format.rate;
  const size_t size = input->format.word_bits / 8U;
  const uint8_t *next = frames;
  while (rate && frame_count) {
    const size_t missing = rate->block_frames - input->filled;
    const size_t count = frame_count < missing ? frame_count : missing;
    if (size == 2) {
      unpack(input, next, count, 2);
    } else if (size == 3) {
      unpack(input, next, count, 3);
    } else {
      unpack(input, next, count, 4);
    }
    next += count * size * input->format.channels;
    frame_count -= count;
    input->filled += (uint32_t)count;
    if (count == missing) {
      input->filled = 0;
      rate->resample(input->signal, input->pcm);
      memcpy(input->signal, input->signal + rate->block_frames, rate->history * sizeof(int16_t));
      if (input->format.gain > 1) {
        follow_dc_offset(input);
      }
      on_samples(input->pcm, BLOCK, user);
    }
  }
}
