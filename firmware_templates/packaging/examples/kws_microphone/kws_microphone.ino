// Prints the words that the board's PDM microphone hears. Open the serial monitor and speak.
// For the Nano 33 BLE Sense, the XIAO nRF52840 Sense, and other boards with the PDM library.
#include <PDM.h>
#include <kws.h>

struct Block {
  int16_t samples[256];
  size_t count;
};

const uint32_t QUEUE_BLOCKS = 8;

kws_state_t spotter;
Block waiting[QUEUE_BLOCKS];
volatile uint32_t blocksIn, blocksOut, blocksLost;

// This runs in an interrupt. It must read all that has come, which on some boards is more than one
// block. Otherwise the PDM library loses the rest, or stops for good.
void onAudio() {
  while (PDM.available() > 0) {
    static Block discarded;
    const bool room = !blocksLost && blocksIn - blocksOut < QUEUE_BLOCKS;
    Block *block = room ? &waiting[blocksIn % QUEUE_BLOCKS] : &discarded;
    block->count = (size_t)PDM.read(block->samples, sizeof block->samples) / sizeof(int16_t);
    if (room) {
      blocksIn = blocksIn + 1;
    } else {
      blocksLost = blocksLost + 1;
    }
  }
}

void onWord(const kws_event_t *event, void *) { Serial.println(kws_label_text(&spotter, event->label)); }

void setup() {
  Serial.begin(115200);
  kws_init(&spotter);
  PDM.onReceive(onAudio);
  if (!PDM.begin(1, KWS_SAMPLE_RATE)) {
    for (;;) {
      Serial.println("The microphone did not start.");
      delay(1000);
    }
  }
#if defined(ARDUINO_ARCH_NRF52840) || defined(NRF52840_XXAA)
  PDM.setGain(70); // +15 dB. The library's own -10 dB leaves speech very quiet.
#endif
}

void loop() {
  if (blocksLost) {
    noInterrupts();
    const uint32_t lost = blocksLost + (blocksIn - blocksOut);
    blocksOut = blocksIn;
    blocksLost = 0;
    interrupts();
    kws_reset(&spotter);
    Serial.print("Blocks of audio lost: ");
    Serial.println(lost);
  } else if (blocksOut != blocksIn) {
    const Block &block = waiting[blocksOut % QUEUE_BLOCKS];
    kws_process(&spotter, block.samples, block.count, onWord, NULL);
    blocksOut = blocksOut + 1;
  } else {
    delay(1);
  }
}
