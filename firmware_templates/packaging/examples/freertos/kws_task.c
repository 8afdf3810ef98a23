#include "kws_task.h"

#include <string.h>

#include "queue.h"
#include "task.h"

enum { BLOCK_SAMPLES = 160, QUEUE_BLOCKS = 12, STACK_BYTES = 3072 };

typedef struct {
  bool after_loss;
  uint16_t count;
  int16_t samples[BLOCK_SAMPLES];
} block_t;

static kws_state_t state;
static QueueHandle_t queue;
static kws_callback_t callback;

static void spot(void *user) {
  static block_t block;
  kws_init(&state);
  for (;;) {
    if (xQueueReceive(queue, &block, portMAX_DELAY) == pdPASS) {
      /* Sounds from the two sides of a gap could add up to a word that nobody said. */
      if (block.after_loss) {
        kws_reset(&state);
      }
      kws_process(&state, block.samples, block.count, callback, user);
    }
  }
}

kws_state_t *kws_task_state(void) { return &state; }

bool kws_task_start(UBaseType_t priority, kws_callback_t on_event, void *user) {
  callback = on_event;
  queue = xQueueCreate(QUEUE_BLOCKS, sizeof(block_t));
  return queue && xTaskCreate(spot, "spotter", STACK_BYTES / sizeof(StackType_t), user, priority,
                              NULL) == pdPASS;
}

bool kws_task_feed_from_isr(const int16_t *pcm, size_t sample_count) {
  static block_t block;
  BaseType_t woken = pdFALSE;
  bool all_taken = true;
  for (size_t done = 0; done < sample_count; done += block.count) {
    const size_t left = sample_count - done;
    block.count = left < BLOCK_SAMPLES ? (uint16_t)left : BLOCK_SAMPLES;
    memcpy(block.samples, pcm + done, block.count * sizeof *pcm);
    block.after_loss = xQueueSendFromISR(queue, &block, &woken) != pdPASS;
    all_taken = all_taken && !block.after_loss;
  }
  portYIELD_FROM_ISR(woken);
  return all_taken;
}
