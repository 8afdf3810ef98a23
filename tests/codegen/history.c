/* Writes and reads at random, and compares with a stream whose samples are their own counts. */
#include <assert.h>
#include <stdlib.h>

#include "kws_history.h"

static size_t below(size_t limit) { return (size_t)rand() % limit; }

int main(void) {
  static kws_state_t state;
  /* What a program pays in RAM if it uses none of docs/product.md. */
  const size_t settings = sizeof state.silent_since + sizeof state.interrupts + sizeof state.duties;
  assert(settings + sizeof state.endpoint + sizeof state.table_id + sizeof state.vocabulary < 300);
  for (size_t capacity = 0; capacity < 40; capacity++) {
    const uint64_t first = state.samples = capacity % 2 ? 0 : UINT32_MAX - 99;
    int16_t *buffer = malloc(capacity * sizeof *buffer);
    int16_t pcm[100];
    kws_history_t history;
    kws_history_init(&history, buffer, capacity, &state);
    kws_history_write(&history, NULL, 0);
    for (uint64_t now = first; now < first + 5000;) {
      const size_t count = below(below(2) ? 10 : 100);
      for (size_t i = 0; i < count; i++) {
        pcm[i] = (int16_t)(now++ % 30011);
      }
      kws_history_write(&history, pcm, count);
      const uint64_t oldest = now - first > capacity ? now - capacity : first;
      const size_t back = below(60);
      const uint64_t asked = now + 5 > back ? now + 5 - back : 0;
      const uint64_t start = asked > oldest ? asked : oldest;
      const size_t most = below(50);
      const size_t there = start < now ? (size_t)(now - start) : 0;
      uint64_t from = asked;
      const size_t got = kws_history_read(&history, &from, pcm, most);
      assert(kws_history_oldest(&history) == oldest);
      assert(got == (there < most ? there : most) && from == start + got);
      for (size_t i = 0; i < got; i++) {
        assert(pcm[i] == (int16_t)((start + i) % 30011));
      }
    }
    free(buffer);
  }
  return 0;
}
