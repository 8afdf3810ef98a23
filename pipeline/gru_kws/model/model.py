"""A model in memory: everything that the generator and the engines need to know."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from gru_kws.data.labels import SILENCE, UNKNOWN
from gru_kws.errors import KwsError
from gru_kws.fixed import graph
from gru_kws.fixed.decoder import PHONEME_OUTPUTS, Constants
from gru_kws.fixed.detector import FIRST_WORD, ONE
from gru_kws.fixed.embedding import STEP_SAMPLES, Embedding
from gru_kws.fixed.listener import Listener
from gru_kws.fixed.matcher import Matcher
from gru_kws.fixed.network import Network, RunNetwork
from gru_kws.fixed.spotter import Spotter, quiet_room
from gru_kws.model.floating import FloatNetwork
from gru_kws.model.migrations import LONGEST_WINDOW_MS
from gru_kws.model.recipe import Preset, Recipe
from gru_kws.model.scaling import Scaling
from gru_kws.model.tflite import read_network
from gru_kws.model.wide import wide_network

AUDIO_SECTIONS = ("front_end", "detector", "sleep")
"""The sections of a recipe that decide what an audio model's C does."""
_CREDITS = re.compile(r"^#+ [^\n]*credits[^\n]*\n(.*?)(?=^#|\Z)", re.I | re.M | re.S)


def _first_outputs(network: Network, count: int) -> Network:
    head = network.head
    head = replace(head, weights=head.weights[:count], multipliers=head.multipliers[:count])
    return replace(network, head=head, head_bias=network.head_bias[:count])


@dataclass(frozen=True, eq=False)
class Model:
    """The head's outputs are silence, unknown, the `trained_words`, and then any phonemes.

    With a `wake_model`, whose one word is the wake phrase, this network runs only in the window.
    """

    recipe: Recipe
    floating: FloatNetwork = field(repr=False)
    tflite: bytes = field(repr=False)
    network: Network = field(repr=False)  # read from `tflite`, less the outputs that nothing reads
    trained_words: tuple[str, ...]
    thresholds: tuple[float, ...]  # one for each of `words`
    metrics: dict[str, Any] = field(repr=False)
    card: str = field(repr=False)
    scaling: Scaling | None = None  # set for a model that takes features, not audio
    background: bytes | None = field(default=None, repr=False)  # see model.background
    wake_model: "Model | None" = field(default=None, repr=False)
    embedding: Embedding | None = field(default=None, repr=False)  # what learning a phrase needs

    def __post_init__(self) -> None:
        network, floating = self.network, self.floating
        expected = [("inputs", floating.inputs, network.inputs)]
        if self.scaling:
            expected += [("outputs", floating.outputs, network.outputs)]
            expected += [("offsets", len(self.scaling.offsets), network.inputs)]
            expected += [("gains", len(self.scaling.gains), network.inputs)]
        else:
            self._check_shape()
            self._check_words()
            self._check_learned()
        expected += [("thresholds", len(self.thresholds), len(self.words))]
        for name, found, needed in expected:
            if found != needed:
                raise KwsError(f"the model has {found} {name}, but its network is for {needed}")
        if not all(0 < threshold <= 1 for threshold in self.thresholds):
            raise KwsError("a threshold must be above 0 and at most 1")

    def _check_shape(self) -> None:
        """The recipe must describe the weights."""
        shape, first = self.recipe.network, self.floating.layers[0]
        frames, coefficients = shape.frames_per_step, self.recipe.front_end.coefficients
        if frames * coefficients != self.network.inputs:
            raise KwsError(
                f"the recipe has {coefficients} coefficients and frames_per_step = {frames}, "
                f"but the network takes {self.network.inputs} values"
            )
        phoneme_outputs = self.floating.outputs - FIRST_WORD - len(self.trained_words)
        if phoneme_outputs not in (0, PHONEME_OUTPUTS):
            raise KwsError(
                f"the model has {len(self.trained_words)} trained words, "
                f"but its network has {self.floating.outputs} outputs"
            )
        actual = {
            "layers": len(self.floating.layers),
            "units": first.units,
            "reset_after": first.reset_after,
            "phonemes": phoneme_outputs > 0,
        }
        for key, value in actual.items():
            if (stated := getattr(shape, key)) != value:
                raise KwsError(
                    f"the recipe has network.{key} = {json.dumps(stated)}, "
                    f"but the weights have {json.dumps(value)}"
                )

    def _check_words(self) -> None:
        if not self.words:
            raise KwsError("the model has no words")
        if any(len({SILENCE, UNKNOWN, *w}) < 2 + len(w) for w in (self.words, self.trained_words)):
            raise KwsError(f"the words must differ from each other, {SILENCE} and {UNKNOWN}")
        grammar = self.recipe.grammar
        typed = [*self.recipe.pronunciations, *grammar.labels]
        typed += [word.text for word in grammar.trained_words]
        if typed and not self.recipe.network.phonemes:
            raise KwsError("the model has pronunciations, but its network has no phoneme outputs")
        for word in self.own_words:
            if word not in (*self.trained_words, *typed, *self.recipe.learned):
                raise KwsError(
                    f"{word!r} is not a trained word of the network, and has no pronunciation"
                )
        for word in typed:
            if word not in self.own_words:
                raise KwsError(f"{word!r} has a pronunciation, but is not one of the model's words")
        graph.of_settings(self.recipe)  # refuses phrases that sound the same
        if self.wake is not None and self.wake not in self.words:
            raise KwsError(f"the wake phrase {self.wake!r} is not one of the model's words")
        if self.wake_model and (
            self.wake_model.words != (self.wake,) or self.wake_model.wake_model
        ):
            raise KwsError("the wake network must have the wake phrase as its only word")
        if self.wake_model and self.wake_model.recipe.front_end != self.recipe.front_end:
            raise KwsError("the wake model must have the same [front_end] as that of the commands")

    def _check_learned(self) -> None:
        recipe = self.recipe
        shape = self.network.state_size, recipe.front_end.hop, recipe.network.frames_per_step
        own = self.embedding and (self.embedding.weights.shape[1], STEP_SAMPLES // 2, 2)
        if (own or recipe.learned) and own != shape:
            raise KwsError("the model lacks its network's embedding, which learned phrases need")
        if recipe.learned and self.wake_model:
            raise KwsError("learned phrases need a model with one network: leave out --wake-model")
        for word in recipe.learned:
            if word not in self.words or recipe.is_typed(word):
                raise KwsError(f"{word!r} is learned, so it must be a word with no pronunciation")

    @classmethod
    def create(
        cls,
        recipe: Recipe,
        words: Sequence[str],
        floating: FloatNetwork,
        tflite: bytes,
        thresholds: Sequence[float] | None = None,
        metrics: dict[str, Any] | None = None,
        card: str = "",
        scaling: Scaling | None = None,
        trained_words: Sequence[str] | None = None,
        wake_model: "Model | None" = None,
        embedding: Embedding | None = None,
    ) -> "Model":
        """Without `trained_words`, the network was trained on `words`, in their order."""
        trained = tuple(words if trained_words is None else trained_words)
        network = wide_network(floating) if floating.wide else read_network(tflite)
        return cls(
            recipe.model_copy(update={"words": tuple(words)}),
            floating,
            tflite,
            network
            if scaling or recipe.decodes
            else _first_outputs(network, FIRST_WORD + len(trained)),
            trained,
            (0.5,) * len(words) if thresholds is None else tuple(map(float, thresholds)),
            metrics or {},
            card,
            scaling,
            wake_model=wake_model,
            embedding=embedding,
        )

    @property
    def kind(self) -> Literal["audio", "features"]:
        return "features" if self.scaling else "audio"

    @property
    def words(self) -> tuple[str, ...]:
        return self.recipe.words

    @property
    def wake(self) -> str | None:
        return self.recipe.wake

    @property
    def own_words(self) -> tuple[str, ...]:
        """Those that this network hears, and not a wake network."""
        return tuple(word for word in self.words if not self.wake_model or word != self.wake)

    @property
    def labels(self) -> tuple[str, ...]:
        """A name for each score. An imported model's are numbered."""
        if self.scaling:
            return tuple(map(str, range(self.network.outputs)))
        return self.recipe.labels

    @property
    def fixed_thresholds(self) -> tuple[int, ...]:
        """Q15, as the detector takes them."""
        return tuple(min(max(round(t * ONE), 1), ONE - 1) for t in self.thresholds)

    @property
    def id(self) -> str:
        """Changes with anything that changes what the C does, and with nothing else."""
        if self.scaling:
            settings = asdict(self.scaling)
            if self.floating.wide:  # its weights do not come from the .tflite file
                weights = b"".join(each.tobytes() for each in self.floating.tensors().values())
                settings["weights"] = hashlib.sha256(weights).hexdigest()
        else:
            settings = self.recipe.model_dump(include={"words", "wake", *AUDIO_SECTIONS})
            settings["trained_words"] = self.trained_words
            # Format 2 had no such key, and a model of trained words keeps its ID and its metrics.
            if self.wake is None or self.recipe.detector.longest_window_ms == LONGEST_WINDOW_MS:
                del settings["detector"]["longest_window_ms"]
            if self.recipe.decodes:
                settings |= self.recipe.model_dump(include={"pronunciations", "decoder"})
                settings["grammar"] = asdict(self.recipe.grammar)
            if self.wake_model:
                settings["wake_model"] = self.wake_model.id
        return self._digest(settings, self.fixed_thresholds, *self._learned_settings)

    @property
    def embedding_id(self) -> str:
        """The same for models that can load each other's learned phrases."""
        assert self.embedding
        arrays = [each.tolist() for each in (self.embedding.weights, self.embedding.bias)]
        return self._digest(self.recipe.front_end.model_dump(), arrays)

    @property
    def _learned_settings(self) -> list[object]:
        if not (self.recipe.learned and self.embedding):
            return []
        learned = [(word, own.data.hex(), own.limit) for word, own in self.recipe.learned.items()]
        noise = (
            self.embedding.noise_weights.tolist(),
            self.embedding.noise_bias.tolist(),
            [own.noise for own in self.recipe.learned.values()],
        )
        return [
            self.embedding_id,
            self.embedding.common.tolist(),
            self.embedding.rule.tolist(),
            learned,
            *(noise if any(map(any, noise)) else ()),  # a model from before it keeps its ID
        ]

    @property
    def network_id(self) -> str:
        """The same for models that score a word alike, and so can load each other's phrases."""
        recipe, constants = self.recipe, asdict(Constants.of(self.recipe))
        del constants["filler_cost"], constants["penalties"]  # a table brings its own
        sections = recipe.model_dump(include={"front_end", "sleep"})
        wake = self.wake if self.wake_model else None
        smoothing = recipe.detector.smoothing_ms
        return self._digest(sections, smoothing, constants, wake, *self._learned_settings)

    def _digest(self, *settings: object) -> str:
        text = json.dumps(settings, sort_keys=True)
        return hashlib.sha256(text.encode() + self.tflite).hexdigest()[:16]

    @property
    def credits(self) -> str:
        """What the card says under its heading of that name."""
        found = _CREDITS.search(self.card)
        return found[1].strip() if found else ""

    def settings_under(self, own: Recipe, *presets: Preset) -> dict[str, Any]:
        """The table of a recipe that starts from this model: each preset in turn, and then what
        `own` states."""
        kept = {"network", "rivals", *AUDIO_SECTIONS, *["decoder"] * self.recipe.decodes}
        table = self.recipe.model_dump(include=kept)
        for layer in (*presets, own.model_dump(exclude_unset=True)):
            for name, value in layer.items():
                table[name] = table[name] | value if name in table else value
        for word, others in self.recipe.rivals.items():
            table["rivals"][word] = tuple(dict.fromkeys([*others, *table["rivals"][word]]))
        for name in ("front_end", "network"):
            for key, value in getattr(self.recipe, name):
                if table[name][key] != value:
                    stated = json.dumps(value)
                    raise KwsError(
                        f"{name}.{key} must stay {stated}, as in the model to start from"
                    )
        return table | {"credits": tuple(dict.fromkeys(self.recipe.credits + own.credits))}

    def with_metrics(self, figures: dict[str, Any], data: str) -> "Model":
        """`data` names what the model, as it is now, was measured on: "validation data"."""
        return replace(self, metrics=figures | {"model": self.id, "data": data})

    @property
    def metrics_are_stale(self) -> bool:
        """Whether the model has changed since its metrics were measured."""
        return bool(self.metrics) and self.metrics.get("model") != self.id

    def spotter(
        self, network: "Callable[[Model], RunNetwork] | None" = None, **settings: Any
    ) -> Spotter:
        """The integer model. `network` gives a fresh one to run in place of the integer network."""

        def listener(part: Model) -> Listener:
            run = network(part) if network else part.network.stepper()
            if part.wake_model:
                run(quiet_room(part.recipe))
            return Listener(part.recipe, run, part.trained_words)

        wake = listener(self.wake_model) if self.wake_model else None
        recipe, thresholds = self.recipe, self.fixed_thresholds
        matcher = Matcher(recipe, self.embedding) if recipe.learned and self.embedding else None
        return Spotter(recipe, thresholds, lambda: listener(self), wake, matcher, **settings)

    def require_audio(self, command: str) -> None:
        if self.kind != "audio":
            raise KwsError(
                f"{command} needs a model that takes audio, and this one was imported and takes "
                "features: use generate, build or bench"
            )
