import esphome.codegen as cg
import esphome.config_validation as cv
from esphome.components import audio, microphone


def _limits(config):
    audio.set_stream_limits(16, 16, 1, 1, 16_000, 16_000)(config)
    return config


Piped = cg.esphome_ns.class_("Piped", microphone.Microphone, cg.Component)
CONFIG_SCHEMA = cv.All(
    microphone.MICROPHONE_SCHEMA.extend({cv.GenerateID(): cv.declare_id(Piped)}), _limits
)


async def to_code(config):
    await cg.register_component(cg.new_Pvariable(config["id"]), config)
