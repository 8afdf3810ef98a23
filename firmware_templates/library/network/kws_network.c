/* A stack of GRU layers and a dense head. It equals gru_kws.fixed.network bit for bit. */
#include "kws_network.h"

#include <stdbool.h>
#include <string.h>

#include "kws_layers.h"

static int padded(int count) { return (count + KWS_OPERAND_TILE - 1) & -KWS_OPERAND_TILE; }

static void pad(int16_t *operand, int count) {
  for (; count % KWS_OPERAND_TILE != 0; count++) {
    operand[count] = 0;
  }
}

KWS_ALWAYS_INLINE int32_t narrow(int32_t x, int shift) {
  return (x + ((int32_t)1 << shift >> 1)) >> shift;
}

#if KWS_WIDE
typedef int16_t embedded_t;

/* sums = start + matrix x. The kernels take x in two parts, and rows[1] has the weights' low bits.
 */
static void multiply(const kws_rows_t *rows, const int16_t *x, const int32_t *start, int32_t *sums,
                     kws_network_scratch_t *scratch) {
  for (int i = 0; i < padded(rows->matrix.columns); i++) {
    scratch->high[i] = (int16_t)narrow(x[i], KWS_FINE_BITS);
    scratch->low[i] = (int16_t)(x[i] - scratch->high[i] * (1 << KWS_FINE_BITS));
  }
  int32_t *rest = scratch->rest;
  memset(rest, 0, rows->matrix.rows * sizeof *rest);
  rows[0].multiply(&rows[0].matrix, scratch->high, start, sums);
  rows[0].multiply(&rows[0].matrix, scratch->low, rest, rest);
  rows[1].multiply(&rows[1].matrix, scratch->high, rest, rest);
  for (int i = 0; i < rows->matrix.rows; i++) {
    sums[i] += narrow(rest[i], KWS_FINE_BITS);
  }
}
#else
typedef int8_t embedded_t;

/* sums = start + matrix x, for the rows of one part. */
KWS_ALWAYS_INLINE void multiply(const kws_rows_t *rows, const int16_t *x, const int32_t *start,
                                int32_t *sums, kws_network_scratch_t *scratch) {
  (void)scratch;
  if (rows->multiply) {
    rows->multiply(&rows->matrix, x, start + rows->first_row, sums + rows->first_row);
  }
}
#endif

/* update    z = sigmoid(Wz x + Uz h + bz)
 * reset     r = sigmoid(Wr x + Ur h + br)
 * candidate c = tanh(Wc x + Uc (r h) + bc), or with reset_after tanh(Wc x + r (Uc h + bu) + bc)
 * state     h = z h + (1 - z) c
 *
 * `output` is h as an operand. The three arrays hold the sums, before sigmoid and tanh. Each part
 * goes on where the part before it stopped. */
static void gru_step(const kws_layer_t *layer, int part, const int16_t *x, int32_t *h,
                     int16_t *output, kws_network_scratch_t *scratch) {
  int32_t *update = scratch->sums;
  int32_t *reset = update + layer->units;
  int32_t *candidate = reset + layer->units;

  multiply(&layer->input[part], x, layer->bias, update, scratch); /* and reset and candidate */
  multiply(&layer->gates[part], output, update, update, scratch); /* and reset */
  if (!KWS_RESET_AFTER_LAYERS || layer->candidate_bias == NULL) {
    if (part == layer->reset_part) {
      kws_gate_state(layer, reset, h, scratch->operand);
      pad(scratch->operand, layer->units);
    }
    multiply(&layer->candidate[part], scratch->operand, candidate, candidate, scratch);
  } else {
    int32_t *recurrent = candidate + layer->units;
    multiply(&layer->candidate[part], output, layer->candidate_bias, recurrent, scratch);
    if (part == layer->reset_part) {
      kws_gate_product(layer, reset, recurrent, candidate);
    }
  }
  if (part == layer->output_part) {
    kws_update_state(layer, update, candidate, h, output);
  }
}

static void activate(const kws_dense_t *dense, const int32_t *sums, int16_t *operand) {
  const int units = dense->rows->matrix.rows;
  const int bits = dense->output_bits;
  if (dense->activation == KWS_RELU) {
    const int shift = dense->sum_bits - bits;
    const int32_t one = (int32_t)1 << bits;
    for (int i = 0; i < units; i++) {
      const int32_t y = narrow(sums[i], shift);
      operand[i] = (int16_t)(y < 0 ? 0 : y > one ? one : y);
    }
  } else {
    const int shift = dense->sum_bits - KWS_ARGUMENT_BITS;
    const bool is_tanh = dense->activation == KWS_TANH;
    for (int i = 0; i < units; i++) {
      const int32_t y = kws_sigmoid(sums[i] >> shift);
      const int32_t scaled = is_tanh ? 2 * y - ((int32_t)1 << KWS_GATE_BITS) : y;
      operand[i] = (int16_t)narrow(scaled, KWS_GATE_BITS - bits);
    }
  }
  pad(operand, units);
}

/* Passes x through a list of dense layers, which may be empty. */
static const int16_t *dense_layers(const kws_dense_t *dense, const int16_t *x,
                                   kws_network_scratch_t *scratch) {
  for (; KWS_DENSE_LAYERS && dense; dense = dense->next) {
    multiply(dense->rows, x, dense->bias, scratch->sums, scratch);
    activate(dense, scratch->sums, scratch->operand);
    x = scratch->operand;
  }
  return x;
}

/* Makes the first layer's operand. Returns the first feature, which tells if the step is masked. */
static int32_t read_features(const kws_weights_t *weights, const int16_t *features,
                             int16_t *operand) {
  const int width = weights->width;
  const int shift = weights->input_shift;
  pad(operand, width);
#ifdef KWS_TOKENS
  const uint16_t token = (uint16_t)features[0];
  const int32_t index = token < KWS_TOKENS ? token : KWS_TOKENS;
  const embedded_t *row = (const embedded_t *)weights->embedding + index * width;
  const int32_t scale = KWS_WIDE ? 1 : 256;
  for (int i = 0; i < width; i++) {
    operand[i] = (int16_t)narrow(row[i] * scale, shift);
  }
  return row[0] * scale;
#else
  for (int i = 0; i < width; i++) {
    operand[i] = (int16_t)narrow(features[i], shift);
  }
  return features[0];
#endif
}

static void write_logits(const kws_weights_t *weights, const int32_t *sums, int16_t *logits) {
  const int shift = weights->head_shift;
  for (int i = 0; i < KWS_OUTPUTS; i++) {
    const int32_t logit = sums[i] >> shift;
    logits[i] = (int16_t)(logit < INT16_MIN ? INT16_MIN : logit > INT16_MAX ? INT16_MAX : logit);
  }
}

void kws_network_init(kws_network_t *network) { memset(network, 0, sizeof *network); }

void kws_network_part(kws_network_t *network, kws_network_scratch_t *scratch, int part,
                      const int16_t *features, int16_t *logits) {
#if KWS_UPDATABLE
  const kws_weights_t *weights = network->weights ? network->weights : &kws_weights;
#else
  const kws_weights_t *weights = &kws_weights;
#endif
  const int32_t first_feature = part == 0 ? read_features(weights, features, scratch->operand) : 0;
  const int skipped_layers = (first_feature == KWS_MASKED) * KWS_MASKED_LAYERS;
  const int16_t *x = scratch->operand;
  int32_t *h = network->state;
  int16_t *output = network->outputs;
  for (int i = 0; i < weights->layer_count; i++) {
    const kws_layer_t *layer = &weights->layers[i];
    if (i >= skipped_layers) {
      gru_step(layer, part, dense_layers(layer->before, x, scratch), h, output, scratch);
    }
    x = output;
    h += layer->units;
    output += padded(layer->units);
  }
  x = dense_layers(weights->before_head, x, scratch);
  multiply(&weights->head[part], x, weights->head_bias, scratch->sums, scratch);
  if (part == KWS_NETWORK_PARTS - 1) {
    write_logits(weights, scratch->sums, logits);
  }
}

void kws_network_step(kws_network_t *network, kws_network_scratch_t *scratch,
                      const int16_t *features, int16_t *logits) {
  for (int part = 0; part < KWS_NETWORK_PARTS; part++) {
    kws_network_part(network, scratch, part, features, logits);
  }
}
