/* Loads the files of script.bin in turn, and then hears its samples. Writes each result to
 * results.bin, and to heard.bin the model's ID and each hop's scores and event. */
#include <string.h>

#include "kws_update.h"

#ifdef __arm__
#include "semihosting.h"
typedef int file_t;
static uint32_t flash[8192];
static size_t used;
static void *room_for(size_t size) {
  used += (size + 3) / 4;
  return flash + used - (size + 3) / 4;
}
#else
#include <stdio.h>
#include <stdlib.h>
typedef FILE *file_t;
#define HOST_READ "rb"
#define HOST_WRITE "wb"
#define host_open fopen
#define host_read(file, data, size) fread(data, 1, size, file)
#define host_write(file, data, size) fwrite(data, 1, size, file)
#define room_for malloc /* exactly its size, so that a sanitizer sees any overrun */
#endif

enum { MODEL, PHRASES, MISALIGNED };

static kws_state_t state, state_before;
static kws_model_t model, model_before;

static void on_event(const kws_event_t *event, void *user) { *(int16_t *)user = event->score; }

int main(void) {
  file_t script = host_open("script.bin", HOST_READ);
  file_t results = host_open("results.bin", HOST_WRITE);
  file_t heard = host_open("heard.bin", HOST_WRITE);
  kws_init(&state);
  uint32_t count = 0;
  uint32_t next[2] = {0, 0};
  (void)!host_read(script, &count, sizeof count);
  while (count-- && host_read(script, next, sizeof next)) {
    const size_t size = next[1];
    const size_t offset = next[0] == MISALIGNED;
    char *file = size ? (char *)room_for(size + offset) + offset : NULL;
    if (file && !host_read(script, file, size)) {
      return 1;
    }
    memcpy(&state_before, &state, sizeof state);
    memcpy(&model_before, &model, sizeof model);
    uint8_t result = 0;
    if (next[0] != PHRASES) {
      result = (uint8_t)kws_load_model(&state, &model, file, size);
#if KWS_PHRASES
    } else {
      result = (uint8_t)kws_load_phrases(&state, file, size);
#endif
    }
    if (result && (memcmp(&state, &state_before, sizeof state) ||
                   memcmp(&model, &model_before, sizeof model))) {
      return 2;
    }
    host_write(results, &result, 1);
  }
  kws_reset(&state); /* which must keep the model */
  const uint32_t table = kws_table_id(&state);
  host_write(heard, kws_model_id(&state), strlen(kws_model_id(&state)));
  host_write(heard, &table, sizeof table);
  int16_t pcm[KWS_HOP_SAMPLES];
  while (host_read(script, pcm, sizeof pcm) == sizeof pcm) {
    int16_t row[3] = {0, 0, 0};
    kws_process(&state, pcm, KWS_HOP_SAMPLES, on_event, &row[2]);
    memcpy(row, kws_scores(&state), 2 * sizeof *row);
    host_write(heard, row, sizeof row);
  }
  return 0;
}
