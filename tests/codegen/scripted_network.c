/* In place of kws_network.c: each step gives the next row of logits.bin, and then zeros. */
#include <stdio.h>
#include <string.h>

#include "kws_network.h"

FILE *scripted_logits;

void kws_network_init(kws_network_t *network) { memset(network, 0, sizeof *network); }

void kws_network_part(kws_network_t *network, kws_network_scratch_t *scratch, int part,
                      const int16_t *features, int16_t *logits) {
  (void)network, (void)scratch, (void)features;
  if (!scripted_logits) {
    scripted_logits = fopen("logits.bin", "rb");
  }
  const size_t size = KWS_OUTPUTS * sizeof *logits;
  if (part == KWS_NETWORK_PARTS - 1 && !fread(logits, size, 1, scripted_logits)) {
    memset(logits, 0, size);
  }
}
