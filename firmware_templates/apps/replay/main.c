/* The application of the QEMU boards. It reads input.raw (16 kHz s16le) from the emulator's folder
 * and prints each event. With an imported model it reads int16 feature vectors, and prints the
 * number of the largest output for each.
 *
 * gru-kws drives the same image through further files in that folder:
 *   settings.in   a probe_settings_t
 *   state.in      the state to go on from, as an earlier run left it
 *   window.in     its presence holds the wake window open
 *   record.in     its presence asks for records.out, state.out and stack.out */
#include <stdbool.h>

#include "meters.h"
#include "probe.h"
#include "semihosting.h"

enum { SAMPLES_PER_MS = 16 };

static probe_state_t state;
static probe_record_t record;
static int16_t input[PROBE_FRAME_VALUES];

static bool load(const char *name, void *data, size_t size) {
  const int file = host_open(name, HOST_READ);
  return file >= 0 && host_read(file, data, size) == size;
}

static void print_number(uint32_t number, int min_digits) {
  char text[11] = "";
  char *first = &text[10];
  for (int digits = 0; number > 0 || digits < min_digits; digits++, number /= 10) {
    *--first = (char)('0' + number % 10);
  }
  host_print(first);
}

#ifdef PROBE_AUDIO
static void print_step(void) {
  if (record.events) {
    const uint32_t ms = (uint32_t)(record.event_sample / SAMPLES_PER_MS);
    print_number(ms / 1000, 1);
    host_print(".");
    print_number(ms % 1000, 3);
    host_print(" s  ");
    host_print(kws_labels[record.event_label]);
    host_print("\n");
  }
}
#else
static void print_step(void) {
  uint32_t largest = 0;
  for (uint32_t output = 1; output < KWS_OUTPUTS; output++) {
    largest = record.scores[output] > record.scores[largest] ? output : largest;
  }
  print_number(largest, 1);
  host_print("\n");
}
#endif

int main(void) {
  const int source = host_open("input.raw", HOST_READ);
  if (source < 0) {
    host_print("there is no input.raw in this folder\n");
    return 1;
  }
  const bool recording = host_open("record.in", HOST_READ) >= 0;
  const int records = recording ? host_open("records.out", HOST_WRITE) : -1;
  if (recording) {
    stack_paint();
  }

  record.window_open = (int16_t)(host_open("window.in", HOST_READ) >= 0);
  probe_settings_t settings;
  if (!load("state.in", &state, sizeof state)) {
    probe_init(&state, load("settings.in", &settings, sizeof settings) ? &settings : NULL);
  }
  while (host_read(source, input, sizeof input) == sizeof input) {
    if (recording) {
      timer_start();
    }
    probe_frame(&state, input, &record);
    if (recording) {
      record.ticks = timer_stop();
      probe_read(&state, input, &record);
      host_write(records, &record, sizeof record);
    }
    print_step();
  }

  if (recording) {
    const uint32_t depth = stack_depth(stack_pointer());
    host_write(host_open("stack.out", HOST_WRITE), &depth, sizeof depth);
    host_write(host_open("state.out", HOST_WRITE), &state, sizeof state);
  }
  return 0;
}
