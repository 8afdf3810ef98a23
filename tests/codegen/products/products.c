/* Multiplies each matrix of cases.h by operands from in.bin, and writes the sums to out.bin. */
#include "cases.h"
#include "semihosting.h"
#include "startup.h"

routine_t *routine;

#ifdef __arm__
#include "../interrupts.h"

/* From caller.S. Calls `routine`. Returns 0 if that kept every register that the AAPCS names. */
int registers_changed(const kws_matrix_t *matrix, const int16_t *x, const int32_t *start,
                      int32_t *sums);
#else
/* The other kernels are C, so the compiler keeps the calling convention. */
#define registers_changed(...) (routine(__VA_ARGS__), 0)
#define start_interrupts()
enum { ticks = 1 };
#endif

static struct {
  int32_t start[MAX_ROWS];
  int16_t x[MAX_COLUMNS];
} in;
static int32_t sums[MAX_ROWS];

int main(void) {
  const int from = host_open("in.bin", HOST_READ);
  const int to = host_open("out.bin", HOST_WRITE);
  start_interrupts();
  for (size_t i = 0; host_read(from, &in, sizeof in) == sizeof in; i++) {
    const case_t *next = &cases[i % (sizeof cases / sizeof *cases)];
    routine = next->routine;
    if (registers_changed(&next->matrix, in.x, in.start, sums)) {
      return 1;
    }
    host_write(to, sums, next->matrix.rows * sizeof *sums);
  }
  return ticks == 0;
}
