/* Loads a phrase table, which is, in little-endian order:
 *
 *   header_t, whose size and CRC-32 cover all that follows them
 *   kws_slot_kind_t[slot_count], and int32_t[value_count]
 *   kws_word_t[word_count]
 *   kws_node_t[node_count + 1], kws_arc_t[arc_count], and kws_word_end_t[word_end_count]
 *   uint16_t[ending_count][2 + slot_count]
 *   the text of each word, slot and value, with a zero after it */
#include "kws_file.h"

#define MAGIC 0x3250574BUL /* "KWP2" */
#define MAX_DECIMALS 9

typedef struct {
  kws_seal_t seal;
  char network_id[KWS_ID_LENGTH];
  kws_timing_t timing;
  uint16_t word_count, wake_word, slot_count, value_count;
  uint16_t node_count, arc_count, word_end_count, ending_count, filler_cost;
  int8_t penalties[KWS_PHONEME_OUTPUTS];
} header_t;

static bool is_word(const header_t *header, size_t place) {
  return place >= KWS_FIRST_WORD && place - KWS_FIRST_WORD < header->word_count;
}

/* A right checksum shows no damage, but not that every index stays inside its array. */
static bool is_graph_in_bounds(const header_t *header, const kws_vocabulary_t *found) {
  bool valid = found->nodes[header->node_count].first_arc == header->arc_count &&
               header->arc_count <= UINT16_MAX - KWS_PATHS; /* the decoder counts both in 16 bits */
  for (size_t i = 0; valid && i < header->node_count; i++) {
    const kws_node_t *node = &found->nodes[i];
    valid = node->first_arc <= node[1].first_arc && node->ending < header->ending_count;
  }
  for (size_t i = 0; valid && i < header->arc_count; i++) {
    const kws_arc_t *arc = &found->arcs[i];
    valid = arc->target && arc->target < header->node_count &&
            arc->word_end < header->word_end_count && arc->phoneme < KWS_PHONEME_OUTPUTS &&
            arc->alternative < KWS_PHONEME_OUTPUTS;
  }
  for (size_t i = 1; valid && i < header->word_end_count; i++) {
    valid = found->word_ends[i].code <= header->slot_count;
  }
  for (size_t i = 1; valid && i < header->ending_count; i++) {
    valid = is_word(header, found->endings[i * (2U + header->slot_count)]);
  }
  return valid;
}

static bool are_words_in_bounds(const header_t *header, const kws_vocabulary_t *found,
                                const char *end) {
  size_t texts = 0;
  for (const char *text = found->texts; text < end; text++) {
    texts += !*text;
  }
  bool valid = texts == (size_t)header->word_count + header->slot_count + header->value_count &&
               (header->wake_word ? is_word(header, header->wake_word) : !KWS_LONGEST_LAG);
  for (size_t i = 0; valid && i < header->word_count; i++) {
    valid = kws_is_word_valid(&found->words[i]);
  }
  for (size_t i = 0; valid && i < header->slot_count; i++) {
    const kws_slot_kind_t *slot = &found->slots[i];
    valid = slot->decimals <= MAX_DECIMALS &&
            (!slot->value_count ||
             (slot->first >= 0 && slot->first <= header->value_count - slot->value_count));
  }
  return valid;
}

static bool is_same(const char *first, const char *second) {
  for (; *first && *first == *second; first++) {
    second++;
  }
  return *first == *second;
}

/* So a constant of the library never names another phrase. */
static void assign_labels(kws_vocabulary_t *found) {
  const char *text = found->texts;
  uint16_t unused = KWS_LABEL_COUNT;
  for (size_t word = 0; word < found->word_count; word++) {
    uint16_t label = KWS_FIRST_WORD;
    while (label < KWS_LABEL_COUNT && !is_same(kws_labels[label], text)) {
      label++;
    }
    found->labels[word] = label < KWS_LABEL_COUNT ? label : unused++;
    while (*text++) {
    }
  }
}

/* Returns where an array lies, and moves `at` past it. The caller has checked the table's size. */
static const void *take(const uint8_t **at, size_t bytes) {
  *at += bytes;
  return *at - bytes;
}

static kws_load_result_t read_arrays(const header_t *header, const uint8_t *table, size_t size,
                                     kws_vocabulary_t *found) {
  enum { SLOTS, VALUES, WORDS, NODES, ARCS, WORD_ENDS, ENDINGS, ARRAYS };
  const size_t bytes[ARRAYS] = {
      header->slot_count * sizeof(kws_slot_kind_t),
      header->value_count * sizeof(int32_t),
      header->word_count * sizeof(kws_word_t),
      (header->node_count + 1U) * sizeof(kws_node_t),
      header->arc_count * sizeof(kws_arc_t),
      header->word_end_count * sizeof(kws_word_end_t),
      sizeof(uint16_t) * header->ending_count * (2U + header->slot_count),
  };
  size_t needed = sizeof *header;
  for (size_t i = 0; i < ARRAYS; i++) {
    needed += bytes[i];
  }
  if (!header->node_count || needed > size) {
    return KWS_TABLE_DAMAGED;
  }
  *found = (kws_vocabulary_t){.timing = header->timing,
                              .word_count = header->word_count,
                              .wake_word = header->wake_word,
                              .filler_cost = header->filler_cost,
                              .slot_count = header->slot_count,
                              .value_count = header->value_count};
  const uint8_t *at = table + sizeof *header;
  found->penalties = (const int8_t *)table + offsetof(header_t, penalties);
  found->slots = take(&at, bytes[SLOTS]);
  found->values = take(&at, bytes[VALUES]);
  found->words = take(&at, bytes[WORDS]);
  found->nodes = take(&at, bytes[NODES]);
  found->arcs = take(&at, bytes[ARCS]);
  found->word_ends = take(&at, bytes[WORD_ENDS]);
  found->endings = take(&at, bytes[ENDINGS]);
  found->texts = (const char *)at;
  if (!is_graph_in_bounds(header, found) ||
      !are_words_in_bounds(header, found, (const char *)table + size)) {
    return KWS_TABLE_DAMAGED;
  }
  assign_labels(found);
  return KWS_TABLE_LOADED;
}

kws_load_result_t kws_read_phrases(const uint8_t *table, size_t size, const char *network_id,
                                   kws_vocabulary_t *found) {
  header_t header;
  const kws_load_result_t result = kws_file_open(table, &size, MAGIC, &header, sizeof header);
  if (result != KWS_TABLE_LOADED) {
    return result;
  }
  if (!kws_is_same_id(header.network_id, network_id)) {
    return KWS_TABLE_FOR_ANOTHER_MODEL;
  }
  if (header.word_count > KWS_MAX_WORDS || header.slot_count > KWS_MAX_SLOTS) {
    return KWS_TABLE_TOO_LARGE;
  }
  return read_arrays(&header, table, size, found);
}
