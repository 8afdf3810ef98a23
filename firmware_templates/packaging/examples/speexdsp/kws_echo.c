#include "kws_echo.h"

void kws_echo_init(kws_echo_t *echo) {
  spx_int32_t rate = 16000;
  echo->filled = 0;
  echo->canceller = speex_echo_state_init(KWS_ECHO_FRAME, KWS_ECHO_TAIL);
  speex_echo_ctl(echo->canceller, SPEEX_ECHO_SET_SAMPLING_RATE, &rate);
}

void kws_echo_free(kws_echo_t *echo) { speex_echo_state_destroy(echo->canceller); }

void kws_echo_process(kws_echo_t *echo, const int16_t *heard, const int16_t *played, size_t count,
                      kws_input_callback_t on_clean, void *user) {
  for (size_t i = 0; i < count; i++) {
    echo->heard[echo->filled] = heard[i];
    echo->played[echo->filled] = played[i];
    if (++echo->filled == KWS_ECHO_FRAME) {
      echo->filled = 0;
      speex_echo_cancellation(echo->canceller, echo->heard, echo->played, echo->clean);
      on_clean(echo->clean, KWS_ECHO_FRAME, user);
    }
  }
}
