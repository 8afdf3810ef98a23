#include "meters.h"

#include "semihosting.h"
#include "startup.h"

enum { PAINT = 0x6B777321, MAX_PAINTED_WORDS = 16384 };

#ifdef __riscv
#define MTIME (*(volatile uint32_t *)0x0200BFF8U) /* on QEMU's virt machine */

static uint32_t started;

void timer_start(void) { started = MTIME; }

uint32_t timer_stop(void) { return MTIME - started; }
#else
#define SYST_CSR (*(volatile uint32_t *)0xE000E010U)
#define SYST_RVR (*(volatile uint32_t *)0xE000E014U)
#define SYST_CVR (*(volatile uint32_t *)0xE000E018U)

enum { ENABLE = 1, INTERRUPT = 2, PROCESSOR_CLOCK = 4, PERIOD = 1 << 24 };

static volatile uint32_t periods;

void systick_handler(void) { periods++; }

void timer_start(void) {
  periods = 0;
  SYST_RVR = PERIOD - 1;
  SYST_CVR = 0;
  SYST_CSR = PROCESSOR_CLOCK | INTERRUPT | ENABLE;
}

uint32_t timer_stop(void) {
  SYST_CSR = PROCESSOR_CLOCK;
  return periods * PERIOD + (PERIOD - SYST_CVR) % PERIOD;
}
#endif

static volatile uint32_t *lowest_painted(void) {
  const uintptr_t low = (uintptr_t)stack_top - MAX_PAINTED_WORDS * sizeof(uint32_t);
  return low > (uintptr_t)stack_limit ? (uint32_t *)low : stack_limit;
}

void stack_paint(void) {
  for (volatile uint32_t *word = lowest_painted(); word < stack_pointer(); word++) {
    *word = PAINT;
  }
}

uint32_t stack_depth(const uint32_t *top) {
  const volatile uint32_t *word = lowest_painted();
  if (*word != PAINT) {
    host_print("the stack overflowed: this board has too little RAM\n");
    main_returned(1);
  }
  while (*word == PAINT) {
    word++;
  }
  return (uint32_t)(top - word) * sizeof *word;
}
