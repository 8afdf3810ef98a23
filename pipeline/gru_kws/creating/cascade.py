"""A model with two networks: one for the wake phrase, and one for the commands after it."""

from dataclasses import replace

from gru_kws.creating.typed import spoken
from gru_kws.errors import KwsError
from gru_kws.model.model import Model

ALWAYS_ON_WEIGHTS = 250_000
"""`train` gives a wake phrase a network of its own, if the commands' has more weights than this."""
WAKE_BUDGETS = "false_alarms_per_hour", "noise_alarms_per_hour", "music_alarms_per_hour"
"""With two networks, these hold the wake phrase. The commands have looser ones in the window."""


def wake_part(model: Model, asked: str | None = None) -> Model:
    """The model with nothing but its wake phrase, or else its only word: the one `asked` for."""
    model.require_audio("--wake-model")
    model = model.wake_model or model
    if model.wake is None and len(model.words) > 1:
        raise KwsError(
            f"the wake model has {len(model.words)} words, and none is a wake phrase: "
            "make one with `gru-kws train --wake`"
        )
    wake = model.wake or model.words[0]
    if wake in model.recipe.learned:
        raise KwsError(
            f"{wake!r} is learned, and needs no network of its own: use --takes and --wake"
        )
    if wake in model.recipe.intents:
        raise KwsError(f"the wake model's {wake!r} is an intent, and a wake phrase is one phrase")
    if asked is not None and spoken(asked) != spoken(wake):
        raise KwsError(f"the wake model hears {wake!r}, so leave out --wake")
    alone = model.recipe.with_only([wake])
    threshold = model.thresholds[model.words.index(wake)]
    return Model.create(
        alone.model_copy(update={"wake": wake}),
        [wake],
        model.floating,
        model.tflite,
        [threshold],
        model.metrics,
        model.card,
        trained_words=model.trained_words,
    )


def joined(wake: Model, commands: Model) -> Model:
    """Of a `wake_part`, and a trained model of the commands alone. Each keeps its thresholds."""
    budgets = {name: getattr(wake.recipe.budget, name) for name in WAKE_BUDGETS}
    budget = commands.recipe.budget.model_copy(update=budgets)
    words = (*wake.words, *commands.words)
    model = replace(
        commands,
        recipe=commands.recipe.model_copy(
            update={"words": words, "wake": wake.wake, "budget": budget}
        ),
        thresholds=(*wake.thresholds, *commands.thresholds),
        card=f"{commands.card}\nThe wake phrase has a network and a card of its own, in `wake`.\n",
        wake_model=wake,
    )
    # With "phrases", the folder would count as typed, and `new` could replace its trained network.
    metrics = {name: value for name, value in commands.metrics.items() if name != "phrases"}
    return replace(model, metrics=metrics | {"model": model.id})
