#include "i2s_microphone.h"

#include "hardware/clocks.h"
#include "hardware/dma.h"
#include "hardware/irq.h"
#include "hardware/pio.h"

enum { BLOCKS = 16, MAX_BACKLOG = BLOCKS - 6, INSTRUCTIONS_PER_FRAME = 2 * 64 };
enum { SCK = 1, WS = 2 }; /* the side-set bits */

static i2s_block_t blocks[BLOCKS];
static volatile uint32_t blocks_in;
static uint32_t blocks_out;
static uint dma_channel;

/* The state machine's FIFO holds 250 us of audio, in which this must run. */
static void on_block(void) {
  dma_channel_acknowledge_irq0(dma_channel);
  blocks_in = blocks_in + 1;
  dma_channel_set_write_addr(dma_channel, blocks[blocks_in % BLOCKS], true);
}

static uint16_t with_pins(uint instruction, uint pins) {
  return (uint16_t)(instruction | pio_encode_sideset(2, pins));
}

/* One word. Bits are read as SCK rises, and WS changes before the last of them. */
static void write_word_program(uint16_t *program, uint start, uint ws) {
  const uint read_bit = pio_encode_in(pio_pins, 1);
  program[start] = with_pins(pio_encode_set(pio_x, 29), ws);
  program[start + 1] = with_pins(read_bit, ws | SCK);
  program[start + 2] = with_pins(pio_encode_jmp_x_dec(start + 1), ws);
  program[start + 3] = with_pins(read_bit, ws | SCK);
  program[start + 4] = with_pins(pio_encode_nop(), ws ^ WS);
  program[start + 5] = with_pins(read_bit, (ws ^ WS) | SCK);
}

static uint prepare_state_machine(uint sck_pin, uint sd_pin) {
  uint16_t instructions[12];
  write_word_program(instructions, 0, 0);
  write_word_program(instructions, 6, WS);
  const pio_program_t program = {.instructions = instructions, .length = 12, .origin = -1};
  const uint start = (uint)pio_add_program(pio0, &program);
  const uint machine = (uint)pio_claim_unused_sm(pio0, true);

  pio_sm_config config = pio_get_default_sm_config();
  sm_config_set_wrap(&config, start, start + program.length - 1);
  sm_config_set_sideset(&config, 2, false, false);
  sm_config_set_sideset_pins(&config, sck_pin);
  sm_config_set_in_pins(&config, sd_pin);
  sm_config_set_in_shift(&config, false, true, 32);
  sm_config_set_fifo_join(&config, PIO_FIFO_JOIN_RX);
  const uint32_t divider = clock_get_hz(clk_sys) / (16000 * INSTRUCTIONS_PER_FRAME / 256);
  sm_config_set_clkdiv_int_frac(&config, (uint16_t)(divider >> 8), (uint8_t)divider);

  pio_gpio_init(pio0, sck_pin);
  pio_gpio_init(pio0, sck_pin + 1);
  pio_gpio_init(pio0, sd_pin);
  pio_sm_set_consecutive_pindirs(pio0, machine, sck_pin, 2, true);
  pio_sm_init(pio0, machine, start, &config);
  return machine;
}

void i2s_start(unsigned sck_pin, unsigned sd_pin) {
  const uint machine = prepare_state_machine(sck_pin, sd_pin);
  dma_channel = (uint)dma_claim_unused_channel(true);
  dma_channel_config config = dma_channel_get_default_config(dma_channel);
  channel_config_set_read_increment(&config, false);
  channel_config_set_write_increment(&config, true);
  channel_config_set_dreq(&config, pio_get_dreq(pio0, machine, false));
  irq_set_exclusive_handler(DMA_IRQ_0, on_block);
  irq_set_enabled(DMA_IRQ_0, true);
  dma_channel_set_irq0_enabled(dma_channel, true);
  dma_channel_configure(dma_channel, &config, blocks[0], &pio0->rxf[machine], 2 * I2S_BLOCK_FRAMES,
                        true);
  pio_sm_set_enabled(pio0, machine, true);
}

const i2s_block_t *i2s_read(bool *lost) {
  while (blocks_out == blocks_in) {
    tight_loop_contents();
  }
  *lost = blocks_in - blocks_out > MAX_BACKLOG;
  if (*lost) {
    blocks_out = blocks_in - 1;
  }
  return &blocks[blocks_out++ % BLOCKS];
}
