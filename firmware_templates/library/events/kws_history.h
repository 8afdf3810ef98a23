/* Keeps the latest audio, so that it can be read from any sample that an event names. */
#ifndef KWS_HISTORY_H
#define KWS_HISTORY_H

#include "kws.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Calls on one history must not interrupt each other. */
typedef struct {
  uint64_t end; /* the count of the next sample to be written */
  int16_t *buffer;
  size_t capacity, stored, next;
} kws_history_t;

/* `buffer` has room for `capacity` samples, and stays yours. The count goes on from the state's. */
void kws_history_init(kws_history_t *history, int16_t *buffer, size_t capacity,
                      const kws_state_t *state);

/* Give it the same samples as kws_process, just before that call. */
void kws_history_write(kws_history_t *history, const int16_t *pcm, size_t sample_count);

/* The oldest sample that it still has. */
uint64_t kws_history_oldest(const kws_history_t *history);

/* Copies up to `most` samples from sample `*from` on, such as an event's `end`, and moves `*from`
 * past them. Returns how many it copied. If that sample is gone, it starts at the oldest. */
size_t kws_history_read(const kws_history_t *history, uint64_t *from, int16_t *pcm, size_t most);

#ifdef __cplusplus
}
#endif

#endif
