"""The weights that training starts from: new ones, or those of a base model."""

from collections.abc import Sequence

import keras
import numpy as np

from gru_kws.fixed.decoder import PHONEME_OUTPUTS
from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.floating import FloatNetwork
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.training.augmentation.sampling import UNKNOWN_LABEL
from gru_kws.training.fitting.network import build, from_variables

RARE = 3
"""A keyword's first logit is this much lower than that of other speech."""


def new_network(recipe: Recipe, words: Sequence[str]) -> FloatNetwork:
    """The layers as Keras initializes them."""
    shape = recipe.network
    keras.utils.set_random_seed(recipe.training.seed)
    model = build(
        recipe.front_end.coefficients * shape.frames_per_step,
        [shape.units] * shape.layers,
        FIRST_WORD + len(words) + shape.phonemes * PHONEME_OUTPUTS,
        reset_after=shape.reset_after,
    )
    network = from_variables(model.trainable_weights)
    network.head_bias[FIRST_WORD : FIRST_WORD + len(words)] = -RARE
    return network


def adapted_network(base: Model, words: Sequence[str]) -> FloatNetwork:
    """The base's network with an output for each of `words`. A new one starts as unknown speech."""
    known, tensors = base.trained_words, base.floating.tensors()
    own = [FIRST_WORD + known.index(word) if word in known else UNKNOWN_LABEL for word in words]
    columns = [*range(FIRST_WORD), *own, *range(FIRST_WORD + len(known), base.floating.outputs)]
    kernel, bias = tensors["head.kernel"][:, columns], tensors["head.bias"][columns]
    bias[FIRST_WORD : FIRST_WORD + len(words)] -= RARE * (np.array(own) == UNKNOWN_LABEL)
    return FloatNetwork.from_tensors(tensors | {"head.kernel": kernel, "head.bias": bias})
