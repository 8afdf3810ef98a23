/* As much of Zephyr's kernel as the example uses. */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct device;
struct k_mem_slab {
  int free_blocks;
};

#define K_MEM_SLAB_DEFINE_STATIC(name, bytes, count, alignment)                                    \
  static struct k_mem_slab name = {count}
#define DEVICE_DT_GET(node) NULL
#define device_is_ready(device) true
#define printk printf

void k_mem_slab_free(struct k_mem_slab *slab, void *block);
