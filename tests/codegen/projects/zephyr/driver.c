/* Behaves as Zephyr's nRF PDM driver does, on standard input and in simulated time. It holds two
 * blocks while it runs, and stops without a word when its queue is full or the slab is empty.
 * The program stalls once, for STALL blocks. */
#include <stdlib.h>
#include <zephyr/audio/dmic.h>
#include <zephyr/kernel.h>

#ifndef QUEUE_SIZE
#define QUEUE_SIZE 4 /* the default of the device tree's queue-size */
#endif

static struct pcm_stream_cfg stream;
static void *queue[QUEUE_SIZE];
static int first, queued, lost, reads;
static bool active;

void k_mem_slab_free(struct k_mem_slab *slab, void *block) {
  slab->free_blocks++;
  free(block);
}

static void set_active(bool wanted) {
  stream.mem_slab->free_blocks += 2 * (active - wanted);
  active = wanted;
}

static void record_a_block(void) {
  void *block = malloc(stream.block_size);
  if (!fread(block, stream.block_size, 1, stdin)) {
    printf("%d blocks lost\n", lost);
    free(block);
    _Exit(fflush(stdout));
  }
  if (active && queued < QUEUE_SIZE && stream.mem_slab->free_blocks > 0) {
    stream.mem_slab->free_blocks--;
    queue[(first + queued++) % QUEUE_SIZE] = block;
  } else {
    set_active(false);
    lost++;
    free(block);
  }
}

int dmic_configure(const struct device *device, struct dmic_cfg *config) {
  stream = *config->streams;
  return 0;
}

int dmic_trigger(const struct device *device, enum dmic_trigger command) {
  set_active(command == DMIC_TRIGGER_START);
  return 0;
}

int dmic_read(const struct device *device, uint8_t index, void **block, size_t *bytes, int32_t ms) {
  const int block_ms = (int)stream.block_size * 500 / stream.pcm_rate;
  for (; !queued && ms >= block_ms; ms -= block_ms) {
    record_a_block();
  }
  if (!queued) {
    return -EAGAIN;
  }
  *block = queue[first++ % QUEUE_SIZE];
  *bytes = stream.block_size;
  queued--;
  for (int left = ++reads == 10 ? atoi(getenv("STALL")) : 0; left > 0; left--) {
    record_a_block();
  }
  return 0;
}
