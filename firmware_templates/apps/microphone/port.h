/* All that the microphone application asks of a board. */
#ifndef PORT_H
#define PORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* LED_READY also shows that the wake window is open. */
typedef enum { LED_OFF, LED_READY, LED_WORD, LED_TROUBLE } led_t;

/* Start the clocks, the flash cache, the LED and the UART. */
void port_init(void);

/* Start the microphone at exactly 16 kHz. From then on it feeds the ring, as ring.h describes. */
void port_start_microphone(void);

/* Send text. This must work without interrupts, since a fault is reported through it. */
void port_print(const char *text);

void port_led(led_t led);

/* Whether the button is down. Only a model that learns phrases needs it. */
bool port_button(void);

/* Only the audio link needs these three, and a port may leave them out. */

/* The next byte that has arrived, or -1 if there is none. */
int port_receive(void);

/* Send bytes that are in RAM, and return when they have gone. */
void port_send(const void *data, size_t size);

/* The rate is 115200 or 460800. */
void port_set_baud_rate(uint32_t rate);

#endif
