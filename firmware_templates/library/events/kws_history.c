#include "kws_history.h"

#include <string.h>

static size_t fewer(size_t a, size_t b) { return a < b ? a : b; }

void kws_history_init(kws_history_t *history, int16_t *buffer, size_t capacity,
                      const kws_state_t *state) {
  *history = (kws_history_t){.end = state->samples, .capacity = capacity};
  history->buffer = buffer;
}

void kws_history_write(kws_history_t *history, const int16_t *pcm, size_t sample_count) {
  history->end += sample_count;
  size_t left = fewer(sample_count, history->capacity);
  history->stored = fewer(history->stored + left, history->capacity);
  while (left) {
    const size_t count = fewer(left, history->capacity - history->next);
    memcpy(history->buffer + history->next, pcm + (sample_count - left), count * sizeof *pcm);
    history->next = history->next + count < history->capacity ? history->next + count : 0;
    left -= count;
  }
}

uint64_t kws_history_oldest(const kws_history_t *history) { return history->end - history->stored; }

size_t kws_history_read(const kws_history_t *history, uint64_t *from, int16_t *pcm, size_t most) {
  if (*from < kws_history_oldest(history)) {
    *from = kws_history_oldest(history);
  }
  const size_t behind = *from < history->end ? (size_t)(history->end - *from) : 0;
  const size_t count = fewer(most, behind);
  if (count) {
    const size_t place = (history->next + history->capacity - behind) % history->capacity;
    const size_t first = fewer(count, history->capacity - place);
    memcpy(pcm, history->buffer + place, first * sizeof *pcm);
    memcpy(pcm + first, history->buffer, (count - first) * sizeof *pcm);
    *from += count;
  }
  return count;
}
