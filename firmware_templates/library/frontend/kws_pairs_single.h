/* The operations across pairs, for the cores that work on one pair at a time. */
#ifndef KWS_PAIRS_SINGLE_H
#define KWS_PAIRS_SINGLE_H

/* One 32-bit value for each pair. */
typedef int32_t kws_wide_t;

/* Copies KWS_BLOCK values, a word at a time. Loads in a row pipeline. */
KWS_OPERATION void kws_copy_block(int16_t *restrict to, const int16_t *restrict from) {
#if defined(__GNUC__)
  typedef uint32_t __attribute__((may_alias)) word_t;
  enum { WORDS = KWS_THUMB1 ? 4 : 8 };
  word_t *into = (word_t *)(void *)to;
  const volatile word_t *words = (const volatile word_t *)(const void *)from;
  KWS_UNROLL
  for (size_t first = 0; first < KWS_BLOCK / 2; first += WORDS) {
    uint32_t held[WORDS];
    KWS_UNROLL
    for (size_t i = 0; i < WORDS; i++) {
      held[i] = words[first + i];
    }
    KWS_UNROLL
    for (size_t i = 0; i < WORDS; i++) {
      ((volatile word_t *)into)[first + i] = held[i];
    }
  }
#else
  for (size_t i = 0; i < KWS_BLOCK; i++) {
    to[i] = from[i];
  }
#endif
}

/* One pair, in every lane. */
KWS_OPERATION kws_pairs_t kws_repeat(const int16_t *from) { return kws_load(from); }

/* The pair at `from`, the one before it and so on. */
KWS_OPERATION kws_pairs_t kws_load_reversed(const int16_t *from) { return kws_load(from); }

/* To every 64th pair. */
KWS_OPERATION void kws_scatter(int16_t *to, kws_pairs_t a) { kws_store(to, a); }

KWS_OPERATION kws_wide_t kws_wide_zero(void) { return 0; }

/* kws_dot with a sum for each pair. */
KWS_OPERATION kws_wide_t kws_wide_dot(kws_wide_t sum, kws_pairs_t a, kws_pairs_t b) {
  return kws_dot(sum, a, b);
}

KWS_OPERATION kws_wide_t kws_wide_power(kws_pairs_t a) { return kws_first_dot(a, a); }

KWS_OPERATION int32_t kws_wide_max(int32_t most, kws_wide_t a) { return a > most ? a : most; }

/* To to[0], to[1] and so on; or, reversed, to to[0], to[-1] and so on. */
KWS_OPERATION void kws_wide_store(int32_t *to, kws_wide_t a) { *to = a; }
KWS_OPERATION void kws_wide_store_reversed(int32_t *to, kws_wide_t a) { *to = a; }

/* `sum` plus four products. */
KWS_OPERATION int64_t kws_weigh_four(int64_t sum, const int32_t *values, const int16_t *weights) {
  KWS_UNROLL
  for (size_t i = 0; i < 4; i += 2) {
    const int32_t first = values[i];
    const int32_t second = values[i + 1];
    const int32_t first_weight = weights[i];
    const int32_t second_weight = weights[i + 1];
    KWS_LOADED(first, second);
    KWS_LOADED(first_weight, second_weight);
    sum += (int64_t)first * first_weight;
    sum += (int64_t)second * second_weight;
  }
  return sum;
}

#endif
