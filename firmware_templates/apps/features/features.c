/* The front end alone, over a batch of clips. */
#include "kws_frontend.h"

void features_of_rows(const int16_t *pcm, size_t rows, size_t samples, int16_t *features) {
  kws_frontend_t frontend;
  kws_frontend_scratch_t scratch;
  for (size_t row = 0; row < rows; row++, pcm += samples) {
    kws_frontend_init(&frontend);
    for (size_t start = 0; start + KWS_HOP_SAMPLES <= samples; start += KWS_HOP_SAMPLES) {
      kws_frontend_take(&frontend, pcm + start, KWS_HOP_SAMPLES);
      kws_frontend_features(&frontend, &scratch, features);
      kws_frontend_advance(&frontend);
      features += KWS_FEATURE_COUNT;
    }
  }
}
