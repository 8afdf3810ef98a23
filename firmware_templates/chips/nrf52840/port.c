/* The microphone application's port to the nRF52840. A board's pins.h gives its wiring. */
#include "port.h"

#include <stdbool.h>

#include "pins.h"
#include "registers.h"
#include "ring.h"
#include "startup.h"

#if MICROPHONE_GAIN_DB < -20 || MICROPHONE_GAIN_DB > 20
#error "the PDM's gain runs from -20 to 20 dB"
#endif

/* Well over the few characters' time that a receiver takes to stop. */
#define RECEIVER_POLLS 100000U

static void drive(uint32_t pin, bool high, uint32_t configuration) {
  *(high ? &GPIO_OUTSET(pin) : &GPIO_OUTCLR(pin)) = 1U << (pin % 32U);
  GPIO_PIN_CNF(pin) = configuration;
}

/* The Nano's bootloader leaves its UART receiving into RAM, its PWMs in charge of pins, its clock
 * ticking on RTC1, and the power LED lit. */
static void undo_bootloader(void) {
  NVIC_ICER0 = UINT32_MAX;
  NVIC_ICER1 = UINT32_MAX;
  RTC1_INTENCLR = UINT32_MAX;
  RTC1_EVTENCLR = UINT32_MAX;
  RTC1_TASKS_STOP = 1;
  CLOCK_TASKS_LFCLKSTOP = 1;
#ifdef PIN_LED_POWER
  drive(PIN_LED_POWER, false, GPIO_OUTPUT);
#endif
  if (UARTE_ENABLE) {
    UARTE_EVENTS_RXTO = 0;
    UARTE_TASKS_STOPRX = 1;
    for (uint32_t i = 0; i < RECEIVER_POLLS && !UARTE_EVENTS_RXTO; i++) {
    }
    UARTE_ENABLE = 0;
  }
  PWM0_ENABLE = 0;
  PWM1_ENABLE = 0;
  PWM2_ENABLE = 0;
  PWM3_ENABLE = 0;
  CLOCK_TRACECONFIG = 0; /* the trace output shares P1.00, the XIAO's microphone clock */
}

/* A newer chip locks its debug port at every reset, until firmware repeats the owner's choice. */
static void restore_debug_access(void) {
  if (FICR_PART == FICR_PART_NRF52840 && FICR_REVISION >= FICR_REVISION_HARDENED) {
    APPROTECT_DISABLE = UICR_APPROTECT;
  }
}

static void save_power(void) {
  /* When the processor and the PDM's DMA meet in one block of RAM, as they do in the ring, the chip
   * can go on to draw about 350 uA more while it sleeps. Every revision has this erratum. */
  ERRATUM_246 = 2;
#ifdef USE_DC_DC
  POWER_DCDCEN = 1;
#endif
}

void port_init(void) {
  restore_debug_access();
  undo_bootloader();
  save_power();
  NVMC_ICACHECNF = 1;

  /* The sample rate and the baud rate are only exact from the crystal. */
  CLOCK_EVENTS_HFCLKSTARTED = 0;
  CLOCK_TASKS_HFCLKSTART = 1;
  while (!CLOCK_EVENTS_HFCLKSTARTED && CLOCK_HFCLKSTAT != CLOCK_HFCLKSTAT_XTAL_RUNNING) {
  }

  drive(PIN_UART_TX, true, GPIO_OUTPUT);
  UARTE_PSEL_TXD = PIN_UART_TX;
#ifdef PIN_UART_RX
  GPIO_PIN_CNF(PIN_UART_RX) = GPIO_INPUT_PULL_UP;
  UARTE_PSEL_RXD = PIN_UART_RX;
#endif
  UARTE_BAUDRATE = UARTE_BAUDRATE_115200;
  UARTE_CONFIG = 0;
  UARTE_ENABLE = UARTE_ENABLED;
}

void port_send(const void *data, size_t size) {
  __asm__ volatile("" ::: "memory"); /* the data must be in RAM before the DMA starts */
  UARTE_TXD_PTR = (uintptr_t)data;
  UARTE_TXD_MAXCNT = size;
  UARTE_EVENTS_ENDTX = 0;
  UARTE_TASKS_STARTTX = 1;
  while (!UARTE_EVENTS_ENDTX) {
  }
  /* A transmitter that is left started keeps its clock running. */
  UARTE_EVENTS_TXSTOPPED = 0;
  UARTE_TASKS_STOPTX = 1;
  while (!UARTE_EVENTS_TXSTOPPED) {
  }
}

void port_print(const char *text) {
  while (*text) {
    char copy[32]; /* the DMA cannot read flash */
    size_t size = 0;
    while (*text && size < sizeof copy) {
      copy[size++] = *text++;
    }
    port_send(copy, size);
  }
}

void port_set_baud_rate(uint32_t rate) {
  UARTE_BAUDRATE = rate == 460800 ? UARTE_BAUDRATE_460800 : UARTE_BAUDRATE_115200;
}

#ifdef PIN_UART_RX
int port_receive(void) {
  static volatile uint8_t byte;
  static bool receiving;
  if (receiving && !UARTE_EVENTS_ENDRX) {
    return -1;
  }
  const int received = receiving ? byte : -1;
  receiving = true;
  UARTE_RXD_PTR = (uintptr_t)&byte;
  UARTE_RXD_MAXCNT = 1;
  UARTE_EVENTS_ENDRX = 0;
  UARTE_TASKS_STARTRX = 1;
  return received;
}
#endif

#ifdef PIN_BUTTON
bool port_button(void) {
  GPIO_PIN_CNF(PIN_BUTTON) = GPIO_INPUT_PULL_UP;
  return !(GPIO_IN(PIN_BUTTON) >> PIN_BUTTON % 32U & 1U);
}
#endif

void port_led(led_t led) {
  /* A low pin lights its colour. */
  drive(PIN_LED_BLUE, led != LED_READY, GPIO_OUTPUT);
  drive(PIN_LED_GREEN, led != LED_WORD, GPIO_OUTPUT);
  drive(PIN_LED_RED, led != LED_TROUBLE, GPIO_OUTPUT);
}

void port_start_microphone(void) {
  drive(PIN_MICROPHONE_POWER, true, GPIO_OUTPUT_HIGH_DRIVE);
  drive(PIN_MICROPHONE_CLOCK, false, GPIO_OUTPUT);
  GPIO_PIN_CNF(PIN_MICROPHONE_DATA) = GPIO_INPUT;
  PDM_PSEL_CLK = PIN_MICROPHONE_CLOCK;
  PDM_PSEL_DIN = PIN_MICROPHONE_DATA;

  /* 32 MHz / 25 / 80 is 16 kHz. The default, 32 MHz / 31 / 64, is 0.8% fast. */
  PDM_PDMCLKCTRL = PDM_PDMCLKCTRL_1280K;
  PDM_RATIO = PDM_RATIO_80;
  PDM_MODE = PDM_MODE_MONO_FALLING_EDGE;
  PDM_GAINL = PDM_GAIN(MICROPHONE_GAIN_DB);
  PDM_GAINR = PDM_GAIN(MICROPHONE_GAIN_DB);

  /* Events merge while interrupts are held off, as in a flash erase. A counter misses none. */
  TIMER1_MODE = TIMER_MODE_LOW_POWER_COUNTER;
  TIMER1_BITMODE = TIMER_BITMODE_32;
  TIMER1_TASKS_CLEAR = 1;
  TIMER1_TASKS_START = 1;
  PPI_CH0_EEP = (uintptr_t)&PDM_EVENTS_STARTED;
  PPI_CH0_TEP = (uintptr_t)&TIMER1_TASKS_COUNT;
  PPI_CHENSET = 1;

  PDM_SAMPLE_PTR = (uintptr_t)ring_next();
  PDM_SAMPLE_MAXCNT = RING_BLOCK_SAMPLES;
  PDM_EVENTS_STARTED = 0;
  PDM_INTEN = PDM_INTEN_STARTED;
  NVIC_ISER0 = 1U << PDM_IRQ;
  PDM_ENABLE = 1;
  PDM_TASKS_START = 1;
}

/* STARTED says that the DMA has taken the pointer, and so that the block before is complete. */
static void pdm_handler(void) {
  static uint32_t counted;
  PDM_SAMPLE_PTR = (uintptr_t)ring_next();

  /* In this order, a block that begins during the handler counts as missed, now or next time. */
  TIMER1_TASKS_CAPTURE0 = 1;
  const uint32_t begun = TIMER1_CC0 - counted;
  PDM_EVENTS_STARTED = 0;
  (void)PDM_EVENTS_STARTED; /* the write must land before the return, or we are called again */

  counted += begun;
  if (begun > 1) {
    ring_missed(begun - 1);
  }
}

__attribute__((section(".vectors.irq"), used)) static const handler_t irqs[] = {
    [PDM_IRQ] = pdm_handler,
};
