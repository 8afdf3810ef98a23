"""A Keras model that runs over batch after batch of scenes, with its state carried."""

from typing import Any

import keras
import tensorflow as tf

from gru_kws.model.floating import FloatNetwork
from gru_kws.model.training_settings import Training
from gru_kws.training.fitting.losses import Outputs, Scenes
from gru_kws.training.fitting.native_gru import NativeGRU
from gru_kws.training.fitting.network import to_keras


def for_training(network: FloatNetwork, settings: Training, recurrent: Any = NativeGRU) -> Any:
    keras.utils.set_random_seed(settings.seed)
    return to_keras(network, recurrent=recurrent, batch=settings.batch, dropout=settings.dropout)


def carried_states(model: keras.Model) -> list[Any]:
    recurrent = (layer for layer in model.layers if isinstance(layer, keras.layers.RNN))
    return [state for layer in recurrent for state in layer.states]


def forward(model: keras.Model, scenes: Scenes, words: int, training: bool) -> Outputs:
    """The first `words` outputs of the model are words, and the others phonemes."""
    for state in carried_states(model):
        state.assign(state * scenes.carried)
    with_states = keras.Model(model.input, [model.get_layer("head").input, model.output])
    states, logits = with_states(scenes.features, training=training)
    word_logits, phoneme_logits = tf.split(logits, [words, -1], axis=2)
    return Outputs(states, word_logits, tf.nn.softmax(word_logits), phoneme_logits)
