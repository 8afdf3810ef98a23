"""Lets ESPHome's own `audio` and `microphone`, which are for the ESP32, run on a host."""

import esphome.config_validation as cv
from esphome.components import audio, esp32

CONFIG_SCHEMA = cv.Schema({})

audio.CONFIG_SCHEMA, audio.AUTO_LOAD, audio.to_code = CONFIG_SCHEMA, [], None
audio.FILTER_SOURCE_FILES = lambda: [
    f"audio_{name}.{suffix}"
    for name in ("decoder", "reader", "resampler", "transfer_buffer")
    for suffix in ("h", "cpp")
]
esp32.add_idf_component = lambda **_: None
