/* Lets the user teach a phrase by saying it two to five times, with a pause after each take.
 *
 *   static kws_lesson_t lesson;
 *   static kws_learned_t learned;
 *
 *   kws_lesson_begin(&lesson);
 *   while (kws_lesson_takes(&lesson) < 3) {
 *     show(kws_lesson_process(&lesson, &state, samples, sample_count));
 *   }
 *   size_t size = kws_lesson_finish(&lesson, &learned);
 *   kws_load_learned(&state, KWS_KEYWORD_NAME, &learned, size);
 *
 * A learned phrase is no check of who is speaking. */
#ifndef KWS_LESSON_H
#define KWS_LESSON_H

#include "kws.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  KWS_TAKE_NONE, /* no take ended in these samples */
  KWS_TAKE_GOOD,
  KWS_TAKE_TOO_SHORT,
  KWS_TAKE_TOO_LONG,
  KWS_TAKE_TOO_NOISY,
  KWS_TAKE_UNLIKE, /* the earlier ones; it counts only if more takes agree with it than with them */
} kws_take_t;

#define KWS_TAKE_STEPS (KWS_MAX_ROWS + 2 * KWS_MARGIN_STEPS)

typedef struct {
  kws_vector_t frames[KWS_TAKE_STEPS];
  uint16_t noise; /* the sum over its steps, without the margins */
  uint8_t length;
  uint8_t group; /* that of the take that is most like it; the largest group is the phrase */
} kws_stored_take_t;

/* It is needed only from kws_lesson_begin to kws_lesson_finish. */
typedef struct {
  kws_stored_take_t takes[KWS_MAX_TAKES];
  union {
    kws_vector_t heard[KWS_HEARD_STEPS];
    struct {
      kws_vector_t kept[KWS_ROOM_STEPS]; /* what one take leaves of `heard` for the next */
      uint8_t moves[KWS_TAKE_STEPS][KWS_MAX_ROWS];
    } between;
  } work;
  int16_t levels[KWS_HEARD_STEPS];
  uint8_t noises[KWS_HEARD_STEPS];
  int16_t level; /* the highest since the last step */
  uint8_t steps, take_count;
} kws_lesson_t;

/* Plain bytes to store. Only as many as kws_lesson_finish returns are needed. */
typedef struct {
  uint32_t magic, size, crc;
  char embedding_id[16];
  uint8_t length, noise;
  uint16_t limit;
  kws_vector_t rows[KWS_MAX_ROWS];
} kws_learned_t;

void kws_lesson_begin(kws_lesson_t *lesson);

/* Call it in place of kws_process. It gives no events, keeps the network awake and closes the wake
 * window. Returns what became of the last take that ended in these samples. */
kws_take_t kws_lesson_process(kws_lesson_t *lesson, kws_state_t *state, const int16_t *pcm,
                              size_t sample_count);

/* How many good takes agree. With KWS_MAX_TAKES, it takes no more. */
int kws_lesson_takes(const kws_lesson_t *lesson);

/* Writes the phrase and returns its size, or returns 0 if fewer than KWS_MIN_TAKES agree. Of four
 * or five takes with no majority, as by different people, it uses all. */
size_t kws_lesson_finish(kws_lesson_t *lesson, kws_learned_t *learned);

/* Listens for these bytes under the label of a phrase from `gru-kws new --learn` or `--takes`, or
 * with NULL for the model's own again. They are not copied, so they must stay as they are; `size`
 * may be more than their size. Bytes that are refused change nothing. */
kws_load_result_t kws_load_learned(kws_state_t *state, int label, const void *bytes, size_t size);

#ifdef __cplusplus
}
#endif

#endif
