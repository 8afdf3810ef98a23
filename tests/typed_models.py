"""Typed phrases on the shipped networks, without the seconds that choosing thresholds takes."""

from pathlib import Path

from gru_kws.creating import cascade, typed
from gru_kws.model import folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe


def household():
    return (Path(__file__).parent / "phrases/household.txt").read_text("utf-8").splitlines()


def on_base(say=(), files=(), base=None, wake=None):
    base, given = folder.load(base or folder.phoneme_base()), typed.Typed.read(say, files)
    labels = [*given.phrases, *given.intents.labels]
    table = base.settings_under(Recipe()) | {"words": labels, "wake": wake}
    recipe = typed.compile_recipe(table, given.phrases, given.intents, {}).recipe
    network = base.floating, base.tflite
    return Model.create(recipe, labels, *network, trained_words=base.trained_words)


def small_wake_phrase():
    return on_base(["alexa"], base="small", wake="alexa")


def long_phrases():
    """200 phrases of eight words."""
    words = ["open", "close", "start", "stop", "raise", "lower", "check", "clean", "lock", "reset"]
    return [" ".join(words[int(digit)] for digit in f"{499_979 * n:08}") for n in range(1, 201)]


def two_networks(commands=None):
    return cascade.joined(cascade.wake_part(small_wake_phrase()), on_base(commands or household()))
