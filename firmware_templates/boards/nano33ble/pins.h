/* Arduino Nano 33 BLE Sense. docs/boards.md says where each value comes from. */
#ifndef PINS_H
#define PINS_H

#define PIN_MICROPHONE_POWER PIN(0, 17)
#define PIN_MICROPHONE_CLOCK PIN(0, 26)
#define PIN_MICROPHONE_DATA PIN(0, 25)
#define PIN_UART_TX PIN(1, 3)
#define PIN_UART_RX PIN(1, 10)
#define PIN_BUTTON PIN(1, 11) /* D2, to ground */
#define PIN_LED_RED PIN(0, 24)
#define PIN_LED_GREEN PIN(0, 16)
#define PIN_LED_BLUE PIN(0, 6)
#define PIN_LED_POWER PIN(1, 9)

#define MICROPHONE_GAIN_DB 15

#endif
