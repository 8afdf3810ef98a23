/* The slots of an event, and the texts of labels, slots and values. */
#include "kws.h"

uint8_t kws_slots_of(const kws_vocabulary_t *vocabulary, const uint16_t *codes, kws_slot_t *slots) {
  uint8_t count = 0;
  for (size_t i = 0; i < vocabulary->slot_count; i++) {
    const kws_slot_kind_t *kind = &vocabulary->slots[i];
    const uint32_t place = codes[1 + i] - 1U;
    if (codes[1 + i] && !kind->value_count) {
      const uint32_t number = (uint32_t)kind->first + place * kind->step;
      slots[count++] = (kws_slot_t){kind->id, (int32_t)number};
    } else if (place < kind->value_count) {
      slots[count++] = (kws_slot_t){kind->id, vocabulary->values[(uint32_t)kind->first + place]};
    }
  }
  return count;
}

static const char *loaded_text(const kws_vocabulary_t *vocabulary, size_t index) {
  const char *text = vocabulary->texts;
  for (size_t skipped = 0; skipped < index; text++) {
    skipped += !*text;
  }
  return text;
}

static const char *name(const kws_vocabulary_t *vocabulary, size_t index) {
  return vocabulary->texts ? loaded_text(vocabulary, vocabulary->word_count + index)
                           : vocabulary->names[index];
}

const char *kws_label_text(const kws_state_t *state, int label) {
  const kws_vocabulary_t *vocabulary = &state->vocabulary;
  for (size_t word = 0; word < vocabulary->word_count; word++) {
    if (vocabulary->labels[word] == label) {
      return vocabulary->texts ? loaded_text(vocabulary, word) : kws_labels[label];
    }
  }
  return label >= 0 && label < KWS_FIRST_WORD ? kws_labels[label] : NULL;
}

kws_slot_text_t kws_slot_text(const kws_state_t *state, kws_slot_t slot) {
  const kws_vocabulary_t *vocabulary = &state->vocabulary;
  kws_slot_text_t text = {NULL, NULL, 0};
  for (size_t i = 0; i < vocabulary->slot_count; i++) {
    const kws_slot_kind_t *kind = &vocabulary->slots[i];
    if (kind->id != slot.slot) {
      continue;
    }
    text.name = name(vocabulary, i);
    text.decimals = kind->decimals;
    for (size_t n = 0; n < kind->value_count; n++) {
      if (vocabulary->values[(size_t)kind->first + n] == slot.value) {
        text.value = name(vocabulary, vocabulary->slot_count + (size_t)kind->first + n);
      }
    }
  }
  return text;
}
