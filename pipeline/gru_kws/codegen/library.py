"""A model as C sources: the network, and the audio code around it."""

from gru_kws.codegen import audio, kernels, learning, network, update
from gru_kws.codegen.templates import Templates
from gru_kws.fixed.spotter import quiet_room
from gru_kws.model.model import Model


def _audio_network(
    model: Model, cpu: str, templates: Templates, updatable: bool = False
) -> dict[str, str]:
    return network.sources(
        model.network,
        kernels.for_cpu(cpu),
        templates,
        model.id,
        parts=model.recipe.network.frames_per_step,
        work_after=audio.work_per_step(model.recipe, model.trained_words),
        updatable=updatable,
    )


def sources(
    model: Model, cpu: str = "portable", prefix: str = "kws", updatable: bool = False
) -> dict[str, str]:
    """The text of each file in the library's src/."""
    templates = Templates(prefix)
    files = update.sources(model, cpu, templates) if updatable else {}
    if model.kind != "audio":
        kernel = kernels.for_cpu(cpu)
        return network.sources(model.network, kernel, templates, model.id, model.scaling)
    files |= _audio_network(model, cpu, templates, updatable) | audio.sources(
        model.recipe,
        model.trained_words,
        model.fixed_thresholds,
        templates,
        cpu,
        model.network_id,
        two_networks=bool(model.wake_model),
    )
    files |= learning.sources(model, templates)
    if wake := model.wake_model:
        files |= network.resting_sources(model.network, quiet_room(model.recipe), templates)
        files |= _audio_network(wake, cpu, templates.of_wake_network())
        files |= audio.wake_sources(wake.recipe, wake.trained_words, templates)
    return files
