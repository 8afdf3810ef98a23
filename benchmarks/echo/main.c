/* The canceller on in.raw. It saves its memory, so that a traced run need not adapt it again. */
#include "kws_echo.h"
#include "semihosting.h"

static struct {
  kws_echo_t echo;
  uint64_t heap[32 * 1024];
} memory;
static uint64_t *unused = memory.heap;

void *speex_alloc(int size) {
  unused += (size + 7) / 8;
  return unused - (size + 7) / 8;
}

static void ignore(const int16_t *pcm, size_t count, void *user) {}

int main(void) {
  kws_echo_init(&memory.echo);
  const size_t used = (size_t)((char *)unused - (char *)&memory);
  const int state = host_open("state.in", HOST_READ);
  if (state >= 0) {
    host_read(state, &memory, used);
  }
  static int16_t frame[2][KWS_ECHO_FRAME];
  for (const int in = host_open("in.raw", HOST_READ); host_read(in, frame, sizeof frame);) {
    kws_echo_process(&memory.echo, frame[0], frame[1], KWS_ECHO_FRAME, ignore, NULL);
  }
  host_write(host_open("state.out", HOST_WRITE), &memory, used);
  return 0;
}
