/* Seeed XIAO nRF52840 Sense. docs/boards.md says where each value comes from. */
#ifndef PINS_H
#define PINS_H

#define PIN_MICROPHONE_POWER PIN(1, 10)
#define PIN_MICROPHONE_CLOCK PIN(1, 0)
#define PIN_MICROPHONE_DATA PIN(0, 16)
#define PIN_UART_TX PIN(1, 11)
#define PIN_UART_RX PIN(1, 12)
#define PIN_BUTTON PIN(0, 3) /* D1, to ground */
#define PIN_LED_RED PIN(0, 26)
#define PIN_LED_GREEN PIN(0, 30)
#define PIN_LED_BLUE PIN(0, 6)

#define MICROPHONE_GAIN_DB 15

/* The board has the converter's inductor. On one that has none, this would stop the chip. */
#define USE_DC_DC

#endif
