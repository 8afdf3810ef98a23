/* Listen to the microphone for ever, and tell of each word on the LED and the UART. */
#include "audio_link.h"
#include "kws.h"
#include "kws_monitor.h"
#include "port.h"
#include "ring.h"
#include "self_test.h"
#include "startup.h"
#if KWS_LEARNED
#include "kws_lesson.h"
#endif

#ifndef SENSITIVITY
#define SENSITIVITY KWS_DEFAULT_SENSITIVITY
#endif
#ifndef SLEEP
#define SLEEP 1
#endif

#define SAMPLES_PER_MS (KWS_SAMPLE_RATE / 1000U)
#define BLOCK_MS (RING_BLOCK_SAMPLES / SAMPLES_PER_MS)
/* A microphone and its decimation filter give no valid samples just after power-up. */
#define SETTLING_MS 100U
#define BLINK_MS 400U
#define LEVELS_BLOCKS 100U

static kws_state_t state;
static kws_monitor_t monitor;
static uint64_t lost_blocks;
static uint64_t sent_blocks; /* they went over the audio link, and not to the spotter */
static led_t blinking;
static uint64_t blink_end_ms;
/* Since listening began, lost audio included. A debugger can watch it run. */
volatile uint64_t listened_ms;

static void print_number(const char *before, uint64_t number) {
  char digits[21] = {0};
  char *first = &digits[sizeof digits - 1];
  do {
    *--first = (char)('0' + number % 10);
    number /= 10;
  } while (number);
  port_print(before);
  port_print(first);
}

static void print_signed(const char *before, int32_t number) {
  port_print(before);
  print_number(number < 0 ? "-" : "", (uint64_t)(number < 0 ? -number : number));
}

static void blink(led_t led) {
  blinking = led;
  blink_end_ms = listened_ms + BLINK_MS;
}

static void update_led(void) {
  static led_t shown = LED_OFF;
  led_t led = LED_OFF;
  if (listened_ms < blink_end_ms) {
    led = blinking;
  } else if (KWS_WAKE_LABEL && kws_is_window_open(&state)) {
    led = LED_READY;
  }
  if (led != shown) {
    shown = led;
    port_led(led);
  }
}

static void print_levels(void) {
  kws_levels_t levels;
  if (kws_monitor_read(&monitor, &levels)) {
    print_number("", listened_ms);
    print_signed(" ms: level ", levels.level_dbfs);
    print_signed(" dBFS, noise floor ", levels.noise_floor_dbfs);
    print_signed(" dBFS, DC offset ", levels.dc_offset);
    print_number(", clipped ", levels.clipped);
    port_print("\r\n");
  }
}

static uint64_t time_ms(uint64_t sample) {
  return sample / SAMPLES_PER_MS + (lost_blocks + sent_blocks) * BLOCK_MS;
}

static void print_slots(const kws_event_t *event) {
#if KWS_MAX_SLOTS
  for (size_t i = 0; i < event->slot_count; i++) {
    const kws_slot_text_t text = kws_slot_text(&state, event->slots[i]);
    const int64_t number = event->slots[i].value;
    const uint64_t size = (uint64_t)(number < 0 ? -number : number);
    port_print("  slot ");
    port_print(text.name);
    port_print(" = ");
    if (text.value) {
      port_print(text.value);
    } else {
      uint64_t one = 1;
      for (int place = 0; place < text.decimals; place++) {
        one *= 10;
      }
      print_number(number < 0 ? "-" : "", size / one);
      for (uint64_t unit = one / 10; unit; unit /= 10) {
        print_number(unit == one / 10 ? "." : "", size / unit % 10);
      }
    }
    port_print("\r\n");
  }
#else
  (void)event;
#endif
}

static void on_word(const kws_event_t *event, void *user) {
  (void)user;
  blink(LED_WORD);
  print_number("", time_ms(event->sample));
  print_number(" ms: label ", event->label);
  print_number(", score ", (uint64_t)event->score);
  port_print(": ");
  port_print(kws_label_text(&state, event->label));
  print_number("\r\n  said from ", time_ms(event->start));
  print_number(" to ", time_ms(event->end));
  port_print(" ms\r\n");
  print_slots(event);
}

#if KWS_LEARNED
#define TAKES 3
#define TAUGHT (KWS_LEARNED < 16 ? KWS_LEARNED : 16)
#define PATIENCE_MS 20000U
#define BOUNCE_MS 200U

/* For a port that has no button. */
__attribute__((weak)) bool port_button(void) { return false; }

static bool was_pressed(void) {
  static uint64_t last_down_ms;
  if (!port_button()) {
    return false;
  }
  const bool is_new = listened_ms > last_down_ms + BOUNCE_MS;
  last_down_ms = listened_ms;
  return is_new;
}

/* Each press of the button starts a lesson for the next phrase. Returns whether a lesson took the
 * block. A product would also write `learned` to flash, and load it from there when it starts. */
static bool teach(const ring_block_t *block) {
  static const char *const verdicts[] = {
      [KWS_TAKE_GOOD] = "good",
      [KWS_TAKE_TOO_SHORT] = "too short",
      [KWS_TAKE_TOO_LONG] = "too long",
      [KWS_TAKE_TOO_NOISY] = "too noisy",
      [KWS_TAKE_UNLIKE] = "unlike the others",
  };
  static kws_lesson_t lesson;
  static kws_learned_t learned[TAUGHT];
  static size_t presses;
  static uint64_t give_up_ms;
  if (was_pressed()) {
    kws_lesson_begin(&lesson);
    give_up_ms = listened_ms + PATIENCE_MS;
    port_print("say three times: ");
    port_print(kws_labels[kws_learned_labels[presses++ % TAUGHT]]);
    port_print("\r\n");
  }
  if (listened_ms >= give_up_ms) {
    return false;
  }
  const kws_take_t take = kws_lesson_process(&lesson, &state, block->samples, RING_BLOCK_SAMPLES);
  if (take) {
    port_print("take: ");
    port_print(verdicts[take]);
    port_print("\r\n");
  }
  if (take || listened_ms + BLOCK_MS >= blink_end_ms) {
    blink(!take ? LED_READY : take == KWS_TAKE_GOOD ? LED_WORD : LED_TROUBLE);
  }
  if (kws_lesson_takes(&lesson) == TAKES) {
    const size_t phrase = (presses - 1) % TAUGHT;
    const size_t size = kws_lesson_finish(&lesson, &learned[phrase]);
    kws_load_learned(&state, kws_learned_labels[phrase], &learned[phrase], size);
    give_up_ms = 0;
    print_number("learned ", size);
    print_number(" bytes, checksum ", learned[phrase].crc);
    port_print("\r\n");
  }
  return true;
}
#else
static bool teach(const ring_block_t *block) {
  (void)block;
  return false;
}
#endif

static void on_loss(uint32_t blocks) {
  /* Sounds from the two sides of a gap could add up to a word that nobody said. */
  kws_reset(&state);
  lost_blocks += blocks;
  listened_ms += (uint64_t)blocks * BLOCK_MS;
  blink(LED_TROUBLE);
  print_number("", listened_ms);
  print_number(" ms: lost ", blocks);
  print_number(" blocks, ", lost_blocks);
  port_print(" in all\r\n");
}

static void stop(const char *reason) {
  port_led(LED_TROUBLE);
  port_print(reason);
  for (;;) {
    __asm__ volatile("wfi");
  }
}

void fault_handler(void) { stop("\r\nstopped: the processor faulted\r\n"); }

int main(void) {
  port_init();
  port_print("gru-kws model " KWS_MODEL_ID "\r\n");
  const self_test_t test = self_test(&state);
  if (!test.passed) {
    stop("stopped: the self-test failed\r\n");
  }
  port_print("self-test passed");
  if (test.cycles) {
    print_number(", cycles per frame: ", test.cycles);
  }
  port_print("\r\n");

  kws_init(&state);
  kws_set_sensitivity(&state, SENSITIVITY);
  kws_set_sleep(&state, SLEEP);
  kws_monitor_init(&monitor);
  port_start_microphone();
  static ring_block_t block;
  for (uint32_t ms = 0; ms < SETTLING_MS; ms += BLOCK_MS) {
    ring_read(&block);
  }

  blink(LED_READY);
  for (uint32_t number = 0, heard = 0;; number++) {
    const uint32_t lost = ring_read(&block);
    if (lost) {
      on_loss(lost);
      number += lost;
    }
    if (audio_link_offer(&block, number)) {
      /* Sending leaves no time for the spotter, so the computer runs it instead. */
      kws_reset(&state);
      sent_blocks++;
    } else {
      if (!teach(&block)) {
        kws_process(&state, block.samples, RING_BLOCK_SAMPLES, on_word, NULL);
      }
      kws_monitor_process(&monitor, block.samples, RING_BLOCK_SAMPLES);
      heard++;
    }
    listened_ms += BLOCK_MS;
    update_led();
    if (heard == LEVELS_BLOCKS) {
      heard = 0;
      print_levels();
    }
  }
}
