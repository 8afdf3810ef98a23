/* Follows a script on standard input. Each command is a letter, a number, a size and so many bytes.
 *
 *   T  learns from the samples, and prints each verdict and then the phrase
 *   L  loads the bytes under the first label, at an address that is the number past a whole word
 *   H  prints the label of each event in the samples */
#include <stdio.h>
#include <stdlib.h>

#include "kws_lesson.h"

static kws_state_t state;

static void print_event(const kws_event_t *event, void *user) {
  (void)user;
  printf("%d ", event->label);
}

static void teach(const int16_t *pcm, size_t count) {
  kws_lesson_t lesson;
  kws_learned_t learned;
  kws_init(&state);
  kws_lesson_begin(&lesson);
  for (size_t at = 0; at < count; at += 500) {
    const kws_take_t take =
        kws_lesson_process(&lesson, &state, pcm + at, count - at < 500 ? count - at : 500);
    if (take) {
      printf("%d ", take);
    }
  }
  printf("x");
  for (size_t at = 0, size = kws_lesson_finish(&lesson, &learned); at < size; at++) {
    printf("%02x", ((const uint8_t *)&learned)[at]);
  }
}

int main(void) {
  kws_init(&state);
  for (uint32_t head[3]; fread(head, sizeof head, 1, stdin);) {
    void *bytes = (char *)malloc(head[1] + head[2]) + head[1]; /* it may stay loaded */
    const size_t size = fread(bytes, 1, head[2], stdin);
    if (head[0] == 'T') {
      teach(bytes, size / 2);
    } else if (head[0] == 'L') {
      printf("%d", kws_load_learned(&state, KWS_FIRST_WORD, size ? bytes : NULL, size));
    } else {
      kws_process(&state, bytes, size / 2, print_event, NULL);
    }
    printf("\n");
  }
  return 0;
}
