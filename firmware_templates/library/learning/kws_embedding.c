/* Equal to the bit to gru_kws.fixed.embedding. */
#include "kws_embedding.h"

#include <string.h>

#include "kws_layers.h"

#define TILE 4
#define SCALED_LIMIT 4096

#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__OPTIMIZE_SIZE__)
#define UNROLLED _Pragma("GCC unroll 32")
#else
#define UNROLLED
#endif

/* A row's even values are unpacked, and meet 256 times their factors. Each odd one is left as the
 * high byte of a halfword, so the even one below it adds a fraction that is too small to matter. */
KWS_ALWAYS_INLINE void set_value(kws_operand_t *x, size_t at, int32_t value) {
  x->values[at / TILE * TILE + at % 2 * 2 + at % TILE / 2] =
      (int16_t)(at % 2 ? value : 256 * value);
}

/* sums = start + rows x, for TILE rows. */
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_SIMD32) &&                   \
    !defined(__ARM_BIG_ENDIAN) && !defined(KWS_PLAIN_C) && defined(__OPTIMIZE__)
#define ADD_ROW(sum, four)                                                                         \
  "smlad " sum ", " four ", %[odd], " sum "\n\t"                                                   \
  "sxtb16 " four ", " four "\n\t"                                                                  \
  "smlad " sum ", " four ", %[even], " sum "\n\t"

/* Loads that follow each other take a cycle each, and compilers do not keep them together. */
KWS_ALWAYS_INLINE void multiply(const kws_operand_t *x, const kws_vector_t *rows,
                                const int32_t *start, int32_t *sums) {
  int32_t own[TILE] = {start[0], start[1], start[2], start[3]};
  uint32_t work[6];
  /* clang-format off */
  __asm__(".irp at, 0, 4, 8, 12, 16, 20, 24, 28\n\t"
          "ldr %[even], [%[x], #2 * \\at]\n\t"
          "ldr %[odd], [%[x], #2 * \\at + 4]\n\t"
          "ldr %[a], [%[rows], #\\at]\n\t"
          "ldr %[b], [%[rows], #\\at + 32]\n\t"
          "ldr %[c], [%[rows], #\\at + 64]\n\t"
          "ldr %[d], [%[rows], #\\at + 96]\n\t"
          ADD_ROW("%0", "%[a]") ADD_ROW("%1", "%[b]") ADD_ROW("%2", "%[c]") ADD_ROW("%3", "%[d]")
          ".endr"
          : "+&r"(own[0]), "+&r"(own[1]), "+&r"(own[2]), "+&r"(own[3]),
            [even] "=&r"(work[0]), [odd] "=&r"(work[1]),
            [a] "=&r"(work[2]), [b] "=&r"(work[3]), [c] "=&r"(work[4]), [d] "=&r"(work[5])
          : [x] "r"(x), [rows] "r"(rows)
          : "memory");
  /* clang-format on */
  UNROLLED
  for (size_t row = 0; row < TILE; row++) {
    sums[row] = own[row];
  }
}
#else
KWS_ALWAYS_INLINE void multiply(const kws_operand_t *x, const kws_vector_t *rows,
                                const int32_t *start, int32_t *sums) {
  for (size_t row = 0; row < TILE; row++) {
    int32_t sum = start[row];
    for (size_t at = 0; at < KWS_DIMENSIONS; at += TILE) {
      const int8_t *own = rows[row].at + at;
      const int16_t *values = x->values + at;
      sum += own[0] * values[0] + (256 * own[1] + (uint8_t)own[0]) * values[2] +
             own[2] * values[1] + (256 * own[3] + (uint8_t)own[2]) * values[3];
    }
    sums[row] = sum;
  }
}
#endif

void kws_products(const kws_operand_t *x, const kws_vector_t *rows, size_t count,
                  int32_t *products) {
  static const int32_t zeros[TILE] = {0};
  for (size_t tiles = KWS_PADDED_ROWS(count) / TILE; tiles; tiles--) {
    multiply(x, rows, zeros, products);
    rows += TILE;
    products += TILE;
  }
}

void kws_to_operand(const kws_vector_t *vector, kws_operand_t *operand) {
  UNROLLED
  for (size_t i = 0; i < KWS_DIMENSIONS; i++) {
    set_value(operand, i, vector->at[i]);
  }
}

static uint32_t square_root(uint32_t square) {
  uint32_t root = 0;
  for (uint32_t bit = 1U << 14; bit; bit >>= 1) {
    root |= (root | bit) * (root | bit) <= square ? bit : 0;
  }
  return root;
}

void kws_to_unit(const int32_t *values, kws_vector_t *vector) {
  int32_t largest = 0;
  for (size_t i = 0; i < KWS_DIMENSIONS; i++) {
    largest |= values[i] < 0 ? -values[i] : values[i];
  }
  int shift = 0;
  while (largest >> shift >= SCALED_LIMIT) {
    shift++;
  }
  int32_t square = 0;
  for (size_t i = 0; i < KWS_DIMENSIONS; i++) {
    square += (values[i] >> shift) * (values[i] >> shift);
  }
  const int32_t gain = (KWS_UNIT << 16) / (int32_t)(square ? square_root((uint32_t)square) : 1);
  for (size_t i = 0; i < KWS_DIMENSIONS; i++) {
    vector->at[i] = (int8_t)(((values[i] >> shift) * gain + (1 << 15)) >> 16);
  }
}

uint8_t kws_embed(const kws_network_t *network, kws_vector_t *frame) {
  int32_t sums[KWS_DIMENSIONS];
  memcpy(sums, kws_embedding_bias, sizeof sums);
  int32_t noise = kws_noise_bias;
  for (size_t first = 0; first < KWS_STATE_SIZE; first += KWS_DIMENSIONS) {
    kws_operand_t x;
    UNROLLED
    for (size_t i = 0; i < KWS_DIMENSIONS; i++) {
      const int32_t value = network->state[first + i] >> (KWS_STATE_BITS - KWS_OPERAND_BITS);
      set_value(&x, i, value);
      noise += kws_noise_weights[first + i] * value;
    }
    const kws_vector_t *rows = (const kws_vector_t *)kws_embedding_weights + first;
    KWS_ROLLED
    for (size_t row = 0; row < KWS_DIMENSIONS; row += TILE) {
      multiply(&x, rows + row, sums + row, sums + row);
    }
  }
  kws_to_unit(sums, frame);
  noise >>= KWS_NOISE_BITS;
  return (uint8_t)(noise < 0 ? 0 : noise > KWS_MAX_NOISE ? KWS_MAX_NOISE : noise);
}
