/* An application. For each table that it reads, it prints what loading gave, and the events of the
 * scripted logits, with their fields between tabs. */
#include <stdio.h>
#include <stdlib.h>

#include "kws.h"

extern FILE *scripted_logits;
static kws_state_t state;

static void on_event(const kws_event_t *event, void *user) {
  (void)user;
  printf("%s\t%s\t%d\t", kws_label_text(&state, event->label), kws_labels[event->label],
         event->label);
  for (size_t i = 0; i < event->slot_count; i++) {
    const kws_slot_text_t text = kws_slot_text(&state, event->slots[i]);
    if (text.value) {
      printf("%s=%s;", text.name, text.value);
    } else {
      printf("%s=%lde-%d;", text.name, (long)event->slots[i].value, text.decimals);
    }
  }
  const int32_t room = kws_slot(event, KWS_SLOT_ROOM, 0);
  printf("\t%ld\t%d\n", (long)kws_slot(event, KWS_SLOT_DEGREES, 999),
         (room == KWS_VALUE_KITCHEN) + 2 * (room == KWS_VALUE_LIVING_ROOM));
}

int main(void) {
  kws_init(&state);
  kws_set_sleep(&state, false);
  struct {
    uint32_t size, offset, hops;
    int32_t switched; /* a label to switch on, or the negative of one to switch off */
  } next;
  while (fread(&next, sizeof next, 1, stdin)) {
    /* Exactly its size, so that a sanitizer sees any overrun. An empty one stands for NULL. */
    char *table = next.size ? (char *)malloc(next.offset + next.size) + next.offset : NULL;
    if (table && !fread(table, next.size, 1, stdin)) {
      return 1;
    }
    const kws_load_result_t result = kws_load_phrases(&state, table, next.size);
    printf("result %d\n", (int)result);
    kws_set_word_enabled(&state, abs(next.switched), next.switched > 0);
    if (scripted_logits) {
      rewind(scripted_logits);
    }
    static const int16_t pcm[KWS_HOP_SAMPLES];
    for (; next.hops; next.hops--) {
      kws_process(&state, pcm, KWS_HOP_SAMPLES, on_event, NULL);
    }
  }
  return 0;
}
