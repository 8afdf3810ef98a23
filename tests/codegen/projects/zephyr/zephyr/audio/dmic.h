/* As much of Zephyr's DMIC interface as the example uses. */
#include <stddef.h>
#include <stdint.h>

struct device;
enum { PDM_CHAN_LEFT };
enum dmic_trigger { DMIC_TRIGGER_STOP, DMIC_TRIGGER_START };

struct pcm_stream_cfg {
  int pcm_rate, pcm_width;
  size_t block_size;
  struct k_mem_slab *mem_slab;
};

struct dmic_cfg {
  struct {
    int min_pdm_clk_freq, max_pdm_clk_freq, min_pdm_clk_dc, max_pdm_clk_dc;
  } io;
  struct pcm_stream_cfg *streams;
  struct {
    int req_num_streams, req_num_chan, req_chan_map_lo;
  } channel;
};

#define dmic_build_channel_map(channel, controller, side) 0
int dmic_configure(const struct device *device, struct dmic_cfg *config);
int dmic_trigger(const struct device *device, enum dmic_trigger command);
int dmic_read(const struct device *device, uint8_t stream, void **block, size_t *bytes, int32_t ms);
