/* The constants of the front end. Complex values are stored as real part, imaginary part. */
#ifndef KWS_FRONTEND_TABLES_H
#define KWS_FRONTEND_TABLES_H

#include <stdint.h>

#include "kws_frontend_config.h"

/* Even samples are the real parts of the FFT's points, and odd samples the imaginary parts. */
#define KWS_POINTS (KWS_WINDOW_SAMPLES / 2)

/* A band's power over its floor is its weighted sum of bins, shifted right. */
typedef struct {
  uint8_t first_bin;
  uint8_t groups; /* of four bins */
  uint8_t shift;
  uint8_t place; /* of its logarithm, in the DCT's input */
} kws_band_t;

/* log2(x / e^8) in Q25, rounding included, for x in Q15 from 1 to 2. */
typedef struct {
  int32_t intercept, slope;
} kws_piece_t;

/* One pointer reaches both. */
typedef struct {
  int16_t hann[KWS_WINDOW_SAMPLES / 2]; /* Q12: the rising half */
  int16_t twiddles[3 * KWS_POINTS / 2]; /* Q15: by output, then butterfly */
} kws_first_stage_t;

extern const kws_first_stage_t kws_first_stage;
extern const int16_t kws_split_twiddles[KWS_POINTS]; /* Q15, from bin 1 up */
/* Where the first stage stores each butterfly: its number, with four base-4 digits reversed. */
extern const uint8_t kws_fft_places[KWS_POINTS / 4];
/* A mel stage in assembly holds these three itself, in its own order. */
extern const kws_band_t kws_bands[KWS_BAND_COUNT];
extern const int16_t kws_mel_weights[];
extern const kws_piece_t kws_log2_pieces[32];
extern const int16_t kws_dct[KWS_FEATURE_COUNT * KWS_DCT_COLUMNS];
extern const uint8_t kws_dct_shifts[KWS_FEATURE_COUNT]; /* from a sum to twice a feature */

#endif
