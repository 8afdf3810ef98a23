/* Inside the network: its data, and the loops that each core does in its own way.
 *
 * The generator chose every shift and multiplier so that no input can overflow. Right shifts of
 * negative numbers are taken to be arithmetic, as on every compiler for these cores. */
#ifndef KWS_LAYERS_H
#define KWS_LAYERS_H

#include <stdint.h>

/* The hot loops should have the same shape at -Os as at -O2. */
#ifdef __GNUC__
#define KWS_ALWAYS_INLINE static inline __attribute__((always_inline))
#define KWS_UNLIKELY(condition) __builtin_expect(condition, 0)
#else
#define KWS_ALWAYS_INLINE static inline
#define KWS_UNLIKELY(condition) (condition)
#endif

enum {
  KWS_ARGUMENT_BITS = 13, /* the sigmoid takes Q13, saturated to 18 bits, and gives Q30 */
  KWS_ARGUMENT_WIDTH = 18,
  KWS_GATE_BITS = 30,
  KWS_PIECES = 256,
  KWS_PIECE_BITS = 10,
  KWS_CANDIDATE_BITS = 14,
  KWS_STATE_BITS = 28,
  KWS_LOGIT_BITS = 8,
  KWS_FINE_BITS = 7,    /* that a wide network adds to its weights and its operands */
  KWS_OPERAND_TILE = 4, /* operands are word-aligned, with zeros up to a multiple of this */
};

/* The assembly kernels know this layout. */
typedef struct {
  const void *weights;        /* int8, in the kernel's order */
  const int16_t *multipliers; /* Q8, one a row, unless the kernel keeps them among the weights */
  uint16_t rows;
  uint16_t columns;
} kws_matrix_t;

/* sums[i] = start[i] + ((row i . x) * multipliers[i] >> 8). Every dot product fits in 24 bits.
 * `start` may be `sums`. A kernel may fill up its last pass of rows by copying `start`. */
void kws_multiply(const kws_matrix_t *matrix, const int16_t *x, const int32_t *start,
                  int32_t *sums);

/* The same for a pruned matrix, whose empty blocks are not stored. */
void kws_multiply_sparse(const kws_matrix_t *matrix, const int16_t *x, const int32_t *start,
                         int32_t *sums);

/* The rows of a matrix that one part of a step multiplies. All zeros if it has none. */
typedef struct {
  kws_matrix_t matrix;
  void (*multiply)(const kws_matrix_t *, const int16_t *, const int32_t *, int32_t *);
  uint16_t first_row;
} kws_rows_t;

enum { KWS_RELU, KWS_SIGMOID, KWS_TANH };

/* A hidden dense layer. Its ReLU saturates at 1. For tanh, multipliers and biases are doubled. */
typedef struct kws_dense {
  const kws_rows_t *rows;
  const int32_t *bias;
  const struct kws_dense *next; /* the layer that takes its output, if that is dense too */
  uint8_t activation;
  uint8_t sum_bits; /* the Q formats of its sums and of its output */
  uint8_t output_bits;
} kws_dense_t;

/* A GRU layer. A matrix is an array with the rows of each part.
 *
 * The multipliers and biases of the update gate are negated, since 1 - sigmoid(a) = sigmoid(-a).
 * Those of the candidate are doubled, since tanh(a) = 2 sigmoid(2a) - 1. So each is one look-up. */
typedef struct {
  uint16_t units;              /* the gates in assembly know the places of these three */
  uint8_t sum_shift;           /* from a sum to the sigmoid's argument */
  uint8_t output_shift;        /* from the state to an operand */
  const kws_dense_t *before;   /* null, or what its input passes through */
  const kws_rows_t *input;     /* Wz, Wr and Wc, one above the other */
  const kws_rows_t *gates;     /* Uz and Ur */
  const kws_rows_t *candidate; /* Uc */
  const int32_t *bias;
  const int32_t *candidate_bias; /* null unless the reset gate comes after Uc */
  uint8_t relu;                  /* whether the candidate has a ReLU, which saturates at 1 */
  uint8_t reset_part;            /* the part that applies the reset gate */
  uint8_t output_part;           /* the part that updates the state */
} kws_layer_t;

typedef struct kws_weights {
  const void *embedding; /* null unless the input is a token */
  const kws_layer_t *layers;
  const kws_dense_t *before_head;
  const kws_rows_t *head;
  const int32_t *head_bias;
  uint16_t width; /* of the first layer's input */
  uint8_t layer_count;
  uint8_t input_shift; /* from a feature to an operand */
  uint8_t head_shift;  /* from a sum to a logit */
} kws_weights_t;

extern const kws_weights_t kws_weights;

/* The sigmoid from -16 to 16, as straight pieces. */
extern const int32_t kws_sigmoid_intercepts[KWS_PIECES];
extern const uint16_t kws_sigmoid_slopes[KWS_PIECES];

KWS_ALWAYS_INLINE int32_t kws_saturate(int32_t x) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT)
  __asm__("ssat %0, %1, %0" : "+r"(x) : "I"(KWS_ARGUMENT_WIDTH));
  return x;
#else
  const int32_t limit = (int32_t)1 << (KWS_ARGUMENT_WIDTH - 1);
  if (KWS_UNLIKELY((uint32_t)x + (uint32_t)limit >= 2 * (uint32_t)limit)) {
    return x < 0 ? -limit : limit - 1;
  }
  return x;
#endif
}

/* Q13 to Q30, from 0 to just under 1. */
KWS_ALWAYS_INLINE int32_t kws_sigmoid(int32_t argument) {
  const int32_t x = kws_saturate(argument);
  const int32_t piece = x >> KWS_PIECE_BITS;
  const int32_t *intercepts = &kws_sigmoid_intercepts[KWS_PIECES / 2];
  const uint16_t *slopes = &kws_sigmoid_slopes[KWS_PIECES / 2];
  return intercepts[piece] + slopes[piece] * x;
}

/* The gates take sums, to which they apply the sigmoid. */

/* operand = sigmoid(reset) h */
void kws_gate_state(const kws_layer_t *layer, const int32_t *reset, const int32_t *h,
                    int16_t *operand);

/* candidate += sigmoid(reset) recurrent */
void kws_gate_product(const kws_layer_t *layer, const int32_t *reset, const int32_t *recurrent,
                      int32_t *candidate);

/* h += sigmoid(update) (2 sigmoid(candidate) - 1 - h), and output = h as an operand. Only the
 * scalar gates know the hard sigmoid and the ReLU. */
void kws_update_state(const kws_layer_t *layer, const int32_t *update, const int32_t *candidate,
                      int32_t *h, int16_t *output);

#endif
