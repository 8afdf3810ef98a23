/* The gates, one unit at a time. */
#include "kws_layers.h"
#include "kws_network.h"

enum { COARSE = KWS_STATE_BITS - KWS_CANDIDATE_BITS };

/* sum + (wide * narrow >> 16), where `narrow` fits in 16 bits. */
KWS_ALWAYS_INLINE int32_t add_product(int32_t sum, int32_t wide, int32_t narrow) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_SIMD32)
  int32_t result;
  __asm__("smlawb %0, %1, %2, %3" : "=r"(result) : "r"(wide), "r"(narrow), "r"(sum));
  return result;
#elif defined(__riscv_mul)
  return sum + (int32_t)(((int64_t)wide * (int32_t)((uint32_t)narrow << 16)) >> 32); /* one MULH */
#else
  return sum + ((wide >> 16) * narrow + (((wide & 0xFFFF) * narrow) >> 16));
#endif
}

/* What the update gate and the reset gate apply: Q13 to Q30, from 0 to just under 1. */
KWS_ALWAYS_INLINE int32_t gate(int32_t argument) {
#if KWS_HARD_GATES /* x / 4 + 1 / 2 */
  const int32_t half = (int32_t)2 << KWS_ARGUMENT_BITS;
  const int32_t x = argument + half;
  return (x < 0 ? 0 : x >= 2 * half ? 2 * half - 1 : x) << (KWS_GATE_BITS - KWS_ARGUMENT_BITS - 2);
#else
  return kws_sigmoid(argument);
#endif
}

/* From twice its argument in Q13 to the candidate in Q14. */
KWS_ALWAYS_INLINE int32_t activate(int32_t doubled, int relu) {
  const int32_t one = (int32_t)1 << KWS_CANDIDATE_BITS;
  if (relu) {
    return doubled < 0 ? 0 : doubled >= one ? one - 1 : doubled;
  }
  return (kws_sigmoid(doubled) >> 15) - one;
}

void kws_gate_state(const kws_layer_t *layer, const int32_t *reset, const int32_t *h,
                    int16_t *operand) {
  const int sum_shift = layer->sum_shift;
  const int output_shift = layer->output_shift;
  const int32_t half = (int32_t)1 << (output_shift - 1);
  const int32_t *end = reset + layer->units;
  do {
    const int32_t sum = *reset++;
    const int32_t state = *h++;
    const int32_t gated = add_product(half, gate(sum >> sum_shift), state >> COARSE);
    *operand++ = (int16_t)(gated >> output_shift);
  } while (reset != end);
}

void kws_gate_product(const kws_layer_t *layer, const int32_t *reset, const int32_t *recurrent,
                      int32_t *candidate) {
  const int sum_shift = layer->sum_shift;
  const int32_t *end = reset + layer->units;
  do {
    *candidate++ += 2 * add_product(0, *recurrent++, gate(*reset++ >> sum_shift) >> 15);
  } while (reset != end);
}

void kws_update_state(const kws_layer_t *layer, const int32_t *update, const int32_t *candidate,
                      int32_t *h, int16_t *output) {
  const int sum_shift = layer->sum_shift;
  const int output_shift = layer->output_shift;
  const int32_t half = (int32_t)1 << (output_shift - 1);
  const int relu = KWS_RELU_LAYERS && layer->relu;
  const int32_t *end = update + layer->units;
  do {
    const int32_t update_sum = *update++;
    const int32_t candidate_sum = *candidate++;
    const int32_t before = *h;
    const int32_t target = activate(candidate_sum >> sum_shift, relu);
    const int32_t step_size = gate(update_sum >> sum_shift);
    const int32_t after = add_product(before, step_size, target - (before >> COARSE));
    *h++ = after;
    *output++ = (int16_t)((after + half) >> output_shift);
  } while (update != end);
}
