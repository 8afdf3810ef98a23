/* For the library itself: what the files that it loads have in common. */
#ifndef KWS_FILE_H
#define KWS_FILE_H

#include <string.h>

#include "kws.h"

/* A file starts with this. The size and the CRC-32 cover all that follows. */
typedef struct {
  uint32_t magic, size, crc;
} kws_seal_t;

static inline uint32_t kws_crc32(const uint8_t *bytes, size_t count) {
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < count; i++) {
    crc ^= bytes[i];
    for (int bit = 0; bit < 8; bit++) {
      crc = (crc >> 1) ^ (crc & 1U ? 0xEDB88320U : 0);
    }
  }
  return ~crc;
}

/* Checks that a file is whole, and copies its header, which starts with the seal. `*size` goes
 * from the room that the file may take to its own size. */
static inline kws_load_result_t kws_file_open(const uint8_t *file, size_t *size, uint32_t magic,
                                              void *header, size_t header_size) {
  kws_seal_t seal;
  if ((uintptr_t)file % sizeof(uint32_t)) {
    return KWS_TABLE_MISALIGNED;
  }
  if (*size < header_size) {
    return KWS_TABLE_DAMAGED;
  }
  memcpy(&seal, file, sizeof seal);
  if (seal.magic != magic || seal.size > *size - sizeof seal ||
      seal.size < header_size - sizeof seal ||
      seal.crc != kws_crc32(file + sizeof seal, seal.size)) {
    return KWS_TABLE_DAMAGED;
  }
  *size = sizeof seal + seal.size;
  memcpy(header, file, header_size);
  return KWS_TABLE_LOADED;
}

/* An ID has 16 characters, and in a file no zero after them. */
#define KWS_ID_LENGTH 16

static inline bool kws_is_same_id(const char *first, const char *second) {
  size_t same = 0;
  while (same < KWS_ID_LENGTH && first[same] == second[same]) {
    same++;
  }
  return same == KWS_ID_LENGTH;
}

static inline bool kws_is_word_valid(const kws_word_t *word) {
  return word->output < KWS_WORD_OUTPUTS && word->threshold && word->threshold <= INT16_MAX;
}

/* Listens for other words, each at its default settings, from a fresh state. */
void kws_adopt(kws_state_t *state, const kws_vocabulary_t *vocabulary);

#if KWS_PHRASES
/* Reads a phrase table that must have been made for that network. */
kws_load_result_t kws_read_phrases(const uint8_t *table, size_t size, const char *network_id,
                                   kws_vocabulary_t *found);
#endif

#endif
