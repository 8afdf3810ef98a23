/* Reads samples, and writes the probe's record of each hop. */
#include <stdio.h>

#include "probe.h"

int main(void) {
  static probe_state_t state;
  probe_init(&state, NULL);
  int16_t pcm[PROBE_FRAME_VALUES];
  while (fread(pcm, sizeof pcm, 1, stdin)) {
    probe_record_t record = {0};
    probe_frame(&state, pcm, &record);
    probe_read(&state, pcm, &record);
    fwrite(&record, sizeof record, 1, stdout);
  }
  return 0;
}
