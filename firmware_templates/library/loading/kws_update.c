/* Loads a model.bin: a header_t, the arrays that it points to, and then the words. Those are a
 * phrase table or, in a library of trained words alone, a words_t. A place counts bytes from the
 * file's start, and is a multiple of 4. */
#include "kws_update.h"

#include "kws_file.h"

#define MAGIC 0x314D574BUL /* "KWM1" */
#define MATRICES (3 * KWS_LAYER_COUNT + 1)
#define MAX_SHIFT 30

/* The rows of a matrix that one part of a step multiplies. */
typedef struct {
  uint32_t weights, multipliers; /* places, or 0 for none */
  uint16_t rows;
  uint16_t routine; /* among KWS_ROUTINES */
} piece_t;

typedef struct {
  uint32_t bias, candidate_bias;
  uint8_t sum_shift, output_shift, reset_part, output_part;
} layer_t;

typedef struct {
  kws_seal_t seal;
  char firmware_id[KWS_ID_LENGTH], network_id[KWS_ID_LENGTH], model_id[KWS_ID_LENGTH + 1];
  uint8_t input_shift, head_shift, unused;
  uint32_t head_bias, words;
  layer_t layers[KWS_LAYER_COUNT];
  piece_t pieces[MATRICES][KWS_NETWORK_PARTS]; /* each layer's three, then the head */
} header_t;

typedef void (*routine_t)(const kws_matrix_t *, const int16_t *, const int32_t *, int32_t *);

static routine_t routine_of(const piece_t *piece) {
  const routine_t routines[] = {KWS_ROUTINES};
  return piece->routine < sizeof routines / sizeof *routines ? routines[piece->routine] : NULL;
}

/* The size of one of the library's own matrices. */
static kws_matrix_t own_shape(size_t matrix) {
  const kws_rows_t *parts = kws_weights.head;
  if (matrix < MATRICES - 1) {
    const kws_layer_t *layer = &kws_weights.layers[matrix / 3];
    const kws_rows_t *const three[] = {layer->input, layer->gates, layer->candidate};
    parts = three[matrix % 3];
  }
  kws_matrix_t whole = {NULL, NULL, 0, 0};
  for (size_t part = 0; part < KWS_NETWORK_PARTS; part++) {
    if (parts[part].multiply) {
      whole = parts[part].matrix;
      whole.rows = (uint16_t)(whole.rows + parts[part].first_row);
    }
  }
  return whole;
}

static bool is_inside(const header_t *header, uint32_t place, size_t bytes) {
  return place % sizeof(uint32_t) == 0 && place >= sizeof *header && place <= header->words &&
         bytes <= header->words - place;
}

static bool is_matrix_valid(const header_t *header, size_t matrix) {
  const kws_matrix_t own = own_shape(matrix);
  size_t rows = 0;
  for (size_t part = 0; part < KWS_NETWORK_PARTS; part++) {
    const piece_t *piece = &header->pieces[matrix][part];
    if (piece->rows &&
        (rows % KWS_ROW_TILE || !routine_of(piece) || !is_inside(header, piece->weights, 1) ||
         ((piece->multipliers || KWS_NEEDS_MULTIPLIERS >> piece->routine & 1) &&
          !is_inside(header, piece->multipliers, piece->rows * sizeof(int16_t))))) {
      return false;
    }
    rows += piece->rows;
  }
  return rows == own.rows;
}

/* The packed weights themselves are left to the checksum. */
static bool is_network_valid(const header_t *header, size_t size) {
  bool valid = header->words <= size && is_inside(header, header->words, 0) &&
               !header->model_id[KWS_ID_LENGTH] && header->input_shift &&
               header->input_shift <= MAX_SHIFT && header->head_shift <= MAX_SHIFT &&
               is_inside(header, header->head_bias, KWS_OUTPUTS * sizeof(int32_t));
  for (size_t i = 0; valid && i < KWS_LAYER_COUNT; i++) {
    const layer_t *layer = &header->layers[i];
    const kws_layer_t *own = &kws_weights.layers[i];
    const size_t bytes = own->units * sizeof(int32_t);
    valid = is_inside(header, layer->bias, 3 * bytes) &&
            (own->candidate_bias ? is_inside(header, layer->candidate_bias, bytes)
                                 : !layer->candidate_bias) &&
            layer->sum_shift <= MAX_SHIFT && layer->output_shift <= MAX_SHIFT &&
            layer->reset_part <= layer->output_part && layer->output_part < KWS_NETWORK_PARTS;
  }
  for (size_t matrix = 0; valid && matrix < MATRICES; matrix++) {
    valid = is_matrix_valid(header, matrix);
  }
  return valid;
}

static const void *at(const uint8_t *file, uint32_t place) { return place ? file + place : NULL; }

static void point_to_network(kws_model_t *model, const header_t *header, const uint8_t *file) {
  for (size_t matrix = 0; matrix < MATRICES; matrix++) {
    const uint16_t columns = own_shape(matrix).columns;
    uint16_t row = 0;
    for (size_t part = 0; part < KWS_NETWORK_PARTS; part++) {
      const piece_t *piece = &header->pieces[matrix][part];
      kws_rows_t rows = {{NULL, NULL, piece->rows, columns}, NULL, row};
      if (piece->rows) {
        rows.matrix.weights = at(file, piece->weights);
        rows.matrix.multipliers = at(file, piece->multipliers);
        rows.multiply = routine_of(piece);
      }
      model->rows[matrix][part] = rows;
      row = (uint16_t)(row + piece->rows);
    }
  }
  for (size_t i = 0; i < KWS_LAYER_COUNT; i++) {
    const layer_t *stored = &header->layers[i];
    model->layers[i] = (kws_layer_t){.units = kws_weights.layers[i].units,
                                     .sum_shift = stored->sum_shift,
                                     .output_shift = stored->output_shift,
                                     .input = model->rows[3 * i],
                                     .gates = model->rows[3 * i + 1],
                                     .candidate = model->rows[3 * i + 2],
                                     .bias = at(file, stored->bias),
                                     .candidate_bias = at(file, stored->candidate_bias),
                                     .reset_part = stored->reset_part,
                                     .output_part = stored->output_part};
  }
  model->weights = kws_weights;
  model->weights.layers = model->layers;
  model->weights.head = model->rows[MATRICES - 1];
  model->weights.head_bias = at(file, header->head_bias);
  model->weights.input_shift = header->input_shift;
  model->weights.head_shift = header->head_shift;
}

#if !KWS_PHRASES
typedef struct {
  kws_timing_t timing;
  kws_word_t words[KWS_WORD_COUNT];
} words_t;

static kws_load_result_t read_words(const void *bytes, size_t size, kws_vocabulary_t *found) {
  const words_t *stored = bytes;
  if (size != sizeof *stored) {
    return KWS_TABLE_DAMAGED;
  }
  for (size_t i = 0; i < KWS_WORD_COUNT; i++) {
    if (!kws_is_word_valid(&stored->words[i])) {
      return KWS_TABLE_DAMAGED;
    }
  }
  found->timing = stored->timing;
  found->words = stored->words;
  return KWS_TABLE_LOADED;
}
#endif

static kws_load_result_t read_model(const uint8_t *file, size_t size, kws_model_t *model) {
  header_t header;
  /* The header of another shape has another size, so the firmware is checked first. */
  kws_load_result_t result =
      kws_file_open(file, &size, MAGIC, &header, offsetof(header_t, network_id));
  if (result != KWS_TABLE_LOADED) {
    return result;
  }
  if (!kws_is_same_id(header.firmware_id, KWS_FIRMWARE_ID)) {
    return KWS_TABLE_FOR_ANOTHER_MODEL;
  }
  if (size < sizeof header) {
    return KWS_TABLE_DAMAGED;
  }
  memcpy(&header, file, sizeof header);
  if (!is_network_valid(&header, size)) {
    return KWS_TABLE_DAMAGED;
  }
  kws_vocabulary_t vocabulary = kws_own_vocabulary;
#if KWS_PHRASES
  result =
      kws_read_phrases(file + header.words, size - header.words, header.network_id, &vocabulary);
#else
  result = read_words(file + header.words, size - header.words, &vocabulary);
#endif
  if (result == KWS_TABLE_LOADED) {
    point_to_network(model, &header, file);
    model->vocabulary = vocabulary;
    model->id = at(file, offsetof(header_t, model_id));
    model->network_id = at(file, offsetof(header_t, network_id));
  }
  return result;
}

kws_load_result_t kws_load_model(kws_state_t *state, kws_model_t *model, const void *file,
                                 size_t size) {
  const kws_load_result_t result = file ? read_model(file, size, model) : KWS_TABLE_LOADED;
  if (result == KWS_TABLE_LOADED) {
    state->model = file ? model : NULL;
    kws_adopt(state, file ? &model->vocabulary : &kws_own_vocabulary);
  }
  return result;
}
