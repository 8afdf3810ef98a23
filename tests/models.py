"""Random networks and models of any shape."""

import functools
import hashlib
import itertools
import os
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from gru_kws.creating.cascade import wake_part
from gru_kws.creating.typed import Typed, compile_recipe
from gru_kws.files import shipped
from gru_kws.fixed import formats
from gru_kws.fixed.decoder import PHONEME_OUTPUTS
from gru_kws.language.pronunciation import PHONEMES
from gru_kws.model.floating import MASKED_INPUT, DenseWeights, FloatNetwork, GruWeights
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.model.scaling import Scaling

ROOT = shipped("firmware_templates").parent
CONVERTER = [ROOT / "pipeline/gru_kws/model/convert.py"]
CONVERTER += [ROOT / "pipeline/gru_kws/model/tflite.py"]
RECIPE = Recipe()


def random_floating(inputs=20, units=(16,), outputs=4, reset_after=False, seed=0):
    generator = np.random.default_rng(seed)

    def normal(*shape, spread):
        return generator.normal(0, spread, shape).astype(np.float32)

    layers = tuple(
        GruWeights(
            normal(n, 3 * h, spread=1.5 / n**0.5),
            normal(h, 3 * h, spread=1 / h**0.5),
            normal(*[2] * reset_after, 3 * h, spread=0.3),
        )
        for n, h in zip((inputs, *units), units, strict=False)
    )
    head = normal(units[-1], outputs, spread=6 / units[-1] ** 0.5)
    return FloatNetwork(layers, head, normal(outputs, spread=0.3))


def quantized(floating):
    """The integer network by TFLite's rule for weights, with no TensorFlow."""

    def rows(kernel, bias):
        scales = np.maximum(np.abs(kernel).max(axis=0), 1e-9).astype(np.float64) / 127
        return formats.Rows(np.rint(kernel / scales).T.astype(np.int8), scales, bias.astype(float))

    def hidden(layers):
        return tuple(formats.DenseRows(rows(d.kernel, d.bias), d.activation) for d in layers)

    def gru(layer):
        (bias, candidate_bias), gates = layer.biases(), 2 * layer.units
        return formats.GruRows(
            rows(layer.kernel, bias),
            rows(layer.recurrent[:, :gates], np.zeros(gates)),
            rows(layer.recurrent[:, gates:], candidate_bias),
            layer.reset_after,
            layer.hard_gates,
            hidden(layer.before),
            layer.relu,
        )

    head = rows(floating.head_kernel, floating.head_bias)
    network = formats.choose(list(map(gru, floating.layers)), head, hidden(floating.before_head))
    table = None if floating.embedding is None else np.rint(8 * floating.embedding).astype(np.int8)
    return replace(network, embedding=table, masked_layers=floating.masked_layers)


def with_every_layer(floating, tokens=None, hard_gates=False, seed=0):
    """Adds what only imported models have: dense layers of each kind, masking and an embedding."""
    generator, chain = np.random.default_rng(seed), []
    activations = itertools.cycle(["relu", "tanh", "sigmoid", "relu"])

    def dense(inputs, units):
        kernel = generator.normal(0, 0.25 / inputs**0.5, (inputs, units))
        bias = generator.normal(0, 0.05, units)
        return DenseWeights(kernel.astype(np.float32), bias.astype(np.float32), next(activations))

    for layer in floating.chain:
        width, between = len(layer.kernel), generator.integers(1, 80)
        gated = isinstance(layer, GruWeights)
        chain += [dense(width, between), dense(between, width)]
        chain += [replace(layer, hard_gates=hard_gates) if gated else layer]
    table = None
    if tokens:
        table = (generator.integers(-12, 13, (tokens + 1, floating.inputs)) / 8).astype(np.float32)
        table[0, 0], table[-1] = MASKED_INPUT, 0
    return FloatNetwork.of_chain(chain, table, masked_layers=min(len(floating.layers), 2))


def random_network(*shape, **named):
    return quantized(random_floating(*shape, **named))


def random_features(inputs, sequences=8, steps=30, seed=0):
    return np.random.default_rng(seed).normal(0, 1, (sequences, steps, inputs)).astype(np.float32)


def converted(floating):
    """The real converter's file, kept on disk until the weights or the converter change."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in CONVERTER))
    digest.update(version("keras").encode())
    for name, array in floating.tensors().items():
        digest.update(repr((name, array.shape)).encode() + array.tobytes())
    cached = ROOT / ".pytest_cache/tflite" / digest.hexdigest()
    if not cached.exists():
        from gru_kws.model.convert import to_tflite

        cached.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(f"{cached}.{os.getpid()}")  # other test processes may be reading
        partial.write_bytes(to_tflite(floating, 1.5 * random_features(floating.inputs)))
        partial.replace(cached)
    return cached.read_bytes()


@functools.cache
def random_model(units=(16,), words=("yes", "no"), reset_after=False, recipe=RECIPE, seed=0):
    """`recipe` gives the frames per step, and whether there are phoneme outputs."""
    shape = {"layers": len(units), "units": units[0], "reset_after": reset_after}
    shape = recipe.network.model_copy(update=shape)
    inputs = recipe.front_end.coefficients * shape.frames_per_step
    outputs = 2 + len(words) + PHONEME_OUTPUTS * shape.phonemes
    floating = random_floating(inputs, units, outputs, reset_after, seed)
    recipe = recipe.model_copy(update={"network": shape})
    return Model.create(recipe, words, floating, converted(floating))


@functools.cache
def random_feature_model(inputs=5, units=(9,), outputs=3, reset_after=True, recipe=RECIPE, seed=0):
    floating = random_floating(inputs, units, outputs, reset_after, seed)
    scaling = Scaling(tuple(10.0 * i for i in range(inputs)), (512.0,) * inputs, 1.0)
    return Model.create(recipe, (), floating, converted(floating), scaling=scaling)


@functools.cache
def phrase_model(phrases, frames=2, seed=0):
    """The trained word "no" and random phrases, on a network that only `frames` changes."""
    network = {"phonemes": True, "frames_per_step": frames}
    base = random_model(recipe=Recipe(network=network))
    generator, said = np.random.default_rng(seed), {}
    # The first phonemes are few, so that phrases share them, and the last two tell phrases apart.
    for number in range(phrases):
        first = generator.choice(["AA/S", "B", "K/OW", "T"], generator.integers(0, 4)).tolist()
        said[f"phrase {number}"] = " ".join([*first, PHONEMES[number % 39], PHONEMES[number // 39]])
    recipe = Recipe(
        network=base.recipe.network,
        pronunciations=said,
        decoder={"word_cost": 15.0, "least_margin": 0.0, "pause_ms": 120, "wait_ms": 40}
        | {"blank_penalty": 2.0, "prior_weight": 0.5, "filler_cost": 3.0},
    )
    words, thresholds = ("no", *said), [0.5] + [0.002] * phrases
    return Model.create(
        recipe, words, base.floating, base.tflite, thresholds, trained_words=base.words
    )


def typed_model(*say, wake=None, files=(), base=None, wake_model=None, threshold=0.2, **sections):
    """What `new` makes, but with one threshold for all. By default the network is random."""
    base, given = base or phrase_model(0), Typed.read(say, files)
    decoded = [*filter(None, [wake]), *given.phrases]
    if wake_model:
        wake_model = wake_part(wake_model)
        wake = wake_model.wake
    words = [*filter(None, [wake]), *given.phrases, *given.intents.labels]
    table = base.settings_under(Recipe(**sections)) | {"words": words, "wake": wake}
    return Model.create(
        compile_recipe(table, decoded, given.intents, {}).recipe,
        words,
        base.floating,
        base.tflite,
        [threshold] * len(words),
        trained_words=base.trained_words,
        wake_model=wake_model,
    )
