/* The spotter as a FreeRTOS task, which a microphone's interrupt feeds. */
#ifndef KWS_TASK_H
#define KWS_TASK_H

#include "FreeRTOS.h"
#include "kws.h"

/* Call this before the microphone starts. `on_event` runs in the task. Returns false if the heap of
 * FreeRTOS is too small. */
bool kws_task_start(UBaseType_t priority, kws_callback_t on_event, void *user);

/* Only for use in `on_event`, as in kws_label_text(kws_task_state(), event->label). */
kws_state_t *kws_task_state(void);

/* Hand over 16 kHz samples, from an interrupt that may call FreeRTOS. Blocks of 10 ms or more make
 * the best use of the queue. Returns false if samples were dropped because the task is behind. */
bool kws_task_feed_from_isr(const int16_t *pcm, size_t sample_count);

#endif
