/* Inside the front end: the stages that a core may have in assembly. */
#ifndef KWS_FRONTEND_STAGES_H
#define KWS_FRONTEND_STAGES_H

#include "kws_frontend.h"
#include "kws_frontend_tables.h"
#include "kws_pairs.h"

enum { KWS_WINDOW_BITS = 12 };

/* The second half of a Hann window is one minus the first. */
KWS_OPERATION kws_pairs_t kws_falling(kws_pairs_t rising) {
  return kws_sub(kws_both(1 << KWS_WINDOW_BITS), rising, 0);
}

/* The window, shifted right, and the first stage of a radix-4 FFT. It stores its outputs with their
 * base-4 digits reversed, so that the other stages work in place and leave the bins in order. */
void kws_frontend_window(const int16_t *restrict frame, int shift, int16_t *restrict points);

/* The second and third stages. The third divides by four. */
void kws_frontend_fft(int16_t *points);

/* The last stage, which also divides by four. Then it untangles the spectra of the even and odd
 * samples, two mirrored bins at a time. Each bin's power, below 2^30, takes the place of its point.
 */
void kws_frontend_power(kws_frontend_scratch_t *scratch);

/* Each band's log2(1 + band / floor), centred. `shift` is the one that the window applied.
 * The lower half of the bands starts at logs[0], and the upper half goes backwards from
 * logs[KWS_DCT_COLUMNS]. What lies between and after them is undefined. */
void kws_frontend_mel(const int32_t *power, int shift, int16_t *logs);

#endif
