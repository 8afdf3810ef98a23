/* Takes the device's own playback out of what its microphone hears, with SpeexDSP.
 *
 *   static void on_clean(const int16_t *pcm, size_t count, void *user) {
 *     kws_input_process(&input, pcm, count, on_samples, NULL);
 *   }
 *
 *   static kws_echo_t echo;
 *   kws_echo_init(&echo);
 *   for (;;) kws_echo_process(&echo, heard, played, count, on_clean, NULL);
 *
 * The microphone and the loudspeaker must share one clock, and the microphone must not clip: leave
 * the gain to the input stage, which comes after. Do not add SpeexDSP's preprocessor, which
 * suppresses a part of the user's words with the echo. */
#ifndef KWS_ECHO_H
#define KWS_ECHO_H

#include <speex/speex_echo.h>

#include "kws_input.h"

#ifndef KWS_ECHO_FRAME
#define KWS_ECHO_FRAME 256
#endif
/* The samples of echo that are cancelled. Memory and cycles grow with it. */
#ifndef KWS_ECHO_TAIL
#define KWS_ECHO_TAIL 4096
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  SpeexEchoState *canceller;
  size_t filled;
  int16_t heard[KWS_ECHO_FRAME], played[KWS_ECHO_FRAME], clean[KWS_ECHO_FRAME];
} kws_echo_t;

/* SpeexDSP takes its memory from calloc, and does not check that it gets it. */
void kws_echo_init(kws_echo_t *echo);
void kws_echo_free(kws_echo_t *echo);

/* Takes any number of 16 kHz mono samples. `played` went to the loudspeaker, after the volume
 * control. A sample of it must come no later than its echo in `heard`, and at best a few ms
 * earlier. A canceller cannot predict distortion, so limit the sound before you take `played`,
 * to a level at which the loudspeaker does not clip. Give zeros when nothing plays. */
void kws_echo_process(kws_echo_t *echo, const int16_t *heard, const int16_t *played, size_t count,
                      kws_input_callback_t on_clean, void *user);

#ifdef __cplusplus
}
#endif

#endif
