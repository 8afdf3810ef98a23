"""A spotter with its network replaced by a Keras model: the way back from `gru_kws.to_keras`."""

from dataclasses import replace

import numpy as np

from gru_kws.errors import KwsError
from gru_kws.fixed.network import FEATURE_BITS, LOGIT_BITS
from gru_kws.importing.inference import TOLERANCE
from gru_kws.importing.keras_model import KerasModel
from gru_kws.importing.sequences import Sequences
from gru_kws.model.floating import FloatNetwork, GruWeights
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe

UNMEASURED = (
    "The words, thresholds and settings are those of the model {id}. Nothing has been measured "
    "on the new network: check it with `gru-kws evaluate`."
)
_CHECKED_SEQUENCES, _CHECKED_STEPS = 16, 1000


def network_for(base: Model, source: KerasModel) -> FloatNetwork:
    """The layers may differ from the base's in number and width, but not in what they mean."""
    base.require_audio("import --from")
    if base.recipe.learned:
        raise KwsError(
            "learned phrases hold for one network's weights: give --from a model that has none"
        )
    *layers, head = source.chain
    if (
        source.tokens
        or source.masked_layers
        or source.activation != "linear"
        or not all(isinstance(x, GruWeights) and not (x.relu or x.hard_gates) for x in layers)
        or len({layer.bias.shape for layer in layers}) > 1
    ):
        raise KwsError(
            "a spotter's network is GRU layers of one width and form, with tanh and sigmoid, "
            "and then a Dense layer with no activation"
        )
    found, needed = (source.inputs, len(head.bias)), (base.floating.inputs, base.floating.outputs)
    if found != needed:
        raise KwsError(
            "the network has {} inputs and {} outputs, ".format(*found)
            + "but that of --from has {} and {}".format(*needed)
        )
    return FloatNetwork.of_chain(source.chain)


def _check_integers(model: Model, calibration: Sequences) -> None:
    x = np.asarray(calibration[:_CHECKED_SEQUENCES, :_CHECKED_STEPS], np.float32)
    features = np.rint(x * 2**FEATURE_BITS).clip(-32767, 32767).astype(np.int16)
    found = model.network.run(features)[0] / 2**LOGIT_BITS
    expected = model.floating.run(x)[0][..., : found.shape[2]]
    error = np.sqrt(np.mean((found - expected) ** 2)) / max(np.ptp(expected), 1)
    if error > TOLERANCE:
        raise KwsError(
            f"in integers, the logits are off by {error:.1%} of their range, and the limit is "
            f"{TOLERANCE:.0%}: calibrate on what gru_kws.features gives for typical recordings"
        )


def with_network(base: Model, network: FloatNetwork, calibration: Sequences, own: Recipe) -> Model:
    """`own` may give budgets. The base's metrics and stored outputs no longer hold, and go."""
    from gru_kws.model.convert import to_tflite  # TensorFlow is slow to start: refuse first

    first, recipe = network.layers[0], base.recipe
    shape = {"layers": len(network.layers), "units": first.units, "reset_after": first.reset_after}
    sections = {
        "network": recipe.network.model_copy(update=shape),
        "budget": recipe.budget.model_copy(update=own.budget.model_dump(exclude_unset=True)),
    }
    model = Model.create(
        recipe.model_copy(update=sections),
        base.words,
        network,
        to_tflite(network, np.asarray(calibration)),
        base.thresholds,
        trained_words=base.trained_words,
        wake_model=base.wake_model,
    )
    _check_integers(model, calibration)
    card = ["# A spotter with an imported network", UNMEASURED.format(id=base.id)]
    card += ["## Credits", base.credits] if base.credits else []
    return replace(model, card="\n\n".join(card) + "\n")
