#include "self_test.h"

#include "known_answer.h"

#if __ARM_ARCH_ISA_THUMB >= 2
#define DEMCR (*(volatile uint32_t *)0xE000EDFCU)
#define DEMCR_TRCENA (1U << 24)
#define DWT_CTRL (*(volatile uint32_t *)0xE0001000U)
#define DWT_CTRL_CYCCNTENA 1U
#define DWT_CYCCNT (*(volatile uint32_t *)0xE0001004U)

static uint32_t cycle_count(void) {
  DEMCR |= DEMCR_TRCENA;
  DWT_CTRL |= DWT_CTRL_CYCCNTENA;
  return DWT_CYCCNT;
}
#else
static uint32_t cycle_count(void) { return 0; }
#endif

static uint32_t mix(uint32_t sum, uint32_t value) {
  return (sum + value) * KNOWN_ANSWER_MULTIPLIER + 1U;
}

self_test_t self_test(kws_state_t *state) {
  kws_init(state);
  kws_set_sleep(state, false);
  uint32_t noise = 0, checksum = 0, slowest = 0;
  for (uint32_t frame = 0; frame < KNOWN_ANSWER_FRAMES; frame++) {
    /* Noise that falls from full scale by 6 dB per frame. */
    static int16_t pcm[KWS_HOP_SAMPLES];
    for (uint32_t i = 0; i < KWS_HOP_SAMPLES; i++) {
      noise = mix(noise, 0);
      pcm[i] = (int16_t)((int32_t)(noise >> (16 + frame)) - (32768 >> frame));
    }

    kws_set_window_open(state, true); /* so that a command network runs too */
    const uint32_t start = cycle_count();
    kws_process(state, pcm, KWS_HOP_SAMPLES, NULL, NULL);
    const uint32_t cycles = cycle_count() - start;
    slowest = cycles > slowest ? cycles : slowest;

    /* Noise saturates a good model's scores, which would hide an error that the state shows. */
    for (uint32_t i = 0; i < KWS_STATE_SIZE; i++) {
      const kws_listener_t *listener = &state->listener;
      checksum = mix(checksum, listener->stepped ? (uint32_t)listener->network.state[i] : 0);
    }
    for (uint32_t i = 0; i < KWS_LABEL_COUNT; i++) {
      checksum = mix(checksum, (uint32_t)kws_scores(state)[i]);
    }
  }
  return (self_test_t){.passed = checksum == KNOWN_ANSWER, .cycles = slowest};
}
