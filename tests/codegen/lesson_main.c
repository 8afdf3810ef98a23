/* Learns a phrase from input.raw on an emulated board, and writes it to learned.out. */
#include "kws_lesson.h"
#include "semihosting.h"

static kws_state_t state;
static kws_lesson_t lesson;
static kws_learned_t learned;

int main(void) {
  const int source = host_open("input.raw", HOST_READ);
  kws_init(&state);
  kws_lesson_begin(&lesson);
  int16_t pcm[77];
  for (size_t bytes; (bytes = host_read(source, pcm, sizeof pcm)) > 0;) {
    kws_lesson_process(&lesson, &state, pcm, bytes / sizeof *pcm);
  }
  host_write(host_open("learned.out", HOST_WRITE), &learned, kws_lesson_finish(&lesson, &learned));
  return 0;
}
