"""A spotter with its network replaced by a Keras model: the way back from `gru_kws.to_keras`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gru_kws.creating.cascade import WAKE_BUDGETS
from gru_kws.data import public, selection
from gru_kws.errors import KwsError
from gru_kws.evaluation.calibrator import IN_WINDOW_PER_HOUR
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.thresholds import calibrate
from gru_kws.fixed.network import FEATURE_BITS, LOGIT_BITS
from gru_kws.importing.inference import TOLERANCE
from gru_kws.importing.keras_model import KerasModel
from gru_kws.importing.sequences import Sequences
from gru_kws.model.floating import FloatNetwork, GruWeights
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe

_KEPT = (
    "The words and settings are those of the model {id}, and no threshold is lower than there. "
    "How well the new network hears is not measured: check it with `gru-kws evaluate --clips`."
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
    return model


def sounds(folders: Mapping[str, Sequence[Path]]) -> EvaluationSet:
    """The speech, noise and music that `train` would set thresholds on."""
    found = {kind: getattr(selection, kind)(some) for kind, some in folders.items()}
    found |= {} if folders["speech"] else public.lacking(folders)
    held_out = {kind: each.validation for kind, each in found.items()}
    return EvaluationSet(**held_out, parts=dict.fromkeys(found, "validation"))


def _commands_alone(model: Model) -> Model:
    """Behind a wake network they would not run, so they are measured as in an open window."""
    recipe, words = model.recipe.with_only(model.own_words), model.own_words
    budget = recipe.budget.model_copy(update=dict.fromkeys(WAKE_BUDGETS, IN_WINDOW_PER_HOUR))
    return replace(
        model,
        recipe=recipe.model_copy(update={"budget": budget}),
        thresholds=tuple(model.thresholds[model.words.index(word)] for word in words),
        wake_model=None,
    )


def with_thresholds(model: Model, base: Model, data: EvaluationSet) -> tuple[Model, str]:
    """The base's rise as far as the new network needs to keep the budgets. It also gives a note."""
    own = _commands_alone(model) if model.wake_model else model
    found = calibrate(own, data, kept=own.words)
    if model.wake_model:
        raised = dict(zip(own.words, found.model.thresholds, strict=True))
        model = replace(model, thresholds=tuple(map(raised.get, model.words, model.thresholds)))
    else:
        model = found.model
    note = f"{_KEPT.format(id=base.id)} {found.note}"
    card = ["# A spotter with an imported network", note]
    card += ["## Credits", base.credits] if base.credits else []
    return replace(model, card="\n\n".join(card) + "\n"), note
