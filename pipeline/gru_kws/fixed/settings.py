"""The sections of a recipe that decide what the device computes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    field_validator,
    model_validator,
)

from gru_kws.data.labels import SILENCE, UNKNOWN
from gru_kws.fixed.embedding import Template
from gru_kws.fixed.grammar import MAX_SLOTS, Grammar
from gru_kws.language.pronunciation import PHONEMES

MAX_WORDS = 200
MAX_PHONEMES = 64
MAX_VARIANTS = 16
_UNPRINTABLE = re.compile("[\0-\x1f\x7f\ud800-\udfff]")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class FrontEnd(Section):
    """Lengths are samples at 16 kHz."""

    window: Literal[512] = 512
    hop: int = Field(default=320, ge=80, le=512, multiple_of=16)
    bands: int = Field(default=40, ge=8, le=64)
    low_hz: int = Field(default=40, ge=0, le=1000)
    high_hz: int = Field(default=7600, ge=2000, le=8000)
    coefficients: int = Field(default=20, ge=1, le=64)

    @model_validator(mode="after")
    def _enough_bands(self) -> Self:
        if self.coefficients > self.bands:
            raise ValueError(f"coefficients can be at most bands, which is {self.bands}")
        # The lowest band is the narrowest, and it must hold a bin of the spectrum.
        growth = ((700 + self.high_hz) / (700 + self.low_hz)) ** (2 / (self.bands + 1))
        if (700 + self.low_hz) * (growth - 1) <= 16_000 / self.window:
            raise ValueError(f"{self.bands} bands are too narrow: use fewer, or raise high_hz")
        return self


class Network(Section):
    layers: int = Field(default=2, ge=1, le=8)
    units: int = Field(default=128, ge=1, le=512)
    reset_after: bool = False
    frames_per_step: int = Field(default=2, ge=1, le=4)
    phonemes: bool = False


class Detector(Section):
    smoothing_ms: int = Field(default=60, ge=0, le=320)
    hold_off_ms: int = Field(default=160, ge=0, le=10_000)
    wake_window_ms: int = Field(default=5000, ge=100, le=300_000)
    longest_window_ms: int = Field(default=30_000, ge=100, le=300_000)


class Decoder(Section):
    """Costs are in nats. The `room` is for phrase tables that are loaded later."""

    paths: int = Field(default=48, ge=2, le=250)
    blank_penalty: float = Field(default=0.75, ge=0, le=4)
    prior_weight: float = Field(default=0.25, ge=0, le=1)
    sentence_blank_penalty: float = Field(default=1.75, ge=0, le=4)
    sentence_prior_weight: float = Field(default=0.75, ge=0, le=1)
    cost_limit: float = Field(default=9.0, ge=1, le=15)
    filler_cost: float = Field(default=1.25, ge=0.5, le=7.5)
    insertion_bonus: float = Field(default=1.0, ge=0, le=4)
    word_cost: float = Field(default=1.75, ge=0, le=15)
    word_slack: float = Field(default=2.5, ge=0, le=100)
    least_margin: float = Field(default=1.0, ge=0, le=15)
    lead_in_cost: float = Field(default=4.0, ge=0, le=15)
    lead_in_ms: int = Field(default=800, ge=20, le=5000)
    prominence_cost: float = Field(default=4.0, ge=0, le=15)
    prominence_db: int = Field(default=9, ge=1, le=40)
    pause_ms: int = Field(default=1000, ge=40, le=5000)
    wait_ms: int = Field(default=200, ge=0, le=5000)
    room_for_words: int = Field(default=16, ge=0, le=MAX_WORDS)
    room_for_slots: int = Field(default=0, ge=0, le=MAX_SLOTS)


def _pronunciation(text: str) -> str:
    """In capitals, and without the digits with which dictionaries mark stress.

    A `|` parts two words, each of which needs evidence of its own, unless a `~` marks it as weak.
    """
    marked = re.sub("[|~]", r" \g<0> ", re.sub("(?<=[A-Z])[012]", "", text.upper())).split()
    phonemes = [each for each in marked if each not in ("|", "~")]
    if not 1 <= len(phonemes) <= MAX_PHONEMES:
        raise ValueError(f"has {len(phonemes)} phonemes, and a phrase takes 1 to {MAX_PHONEMES}")
    if not all(word.strip("~") for word in "".join(marked).split("|")):
        raise ValueError("has a word with no phonemes beside a '|'")
    for each in phonemes:
        if each.count("/") > 1 or not set(each.split("/")) <= set(PHONEMES):
            raise ValueError(
                f"has {each!r:.20}, which is not one phoneme or two with a slash between them: "
                f"choose from {' '.join(PHONEMES)}"
            )
    return " ".join(marked)


Variants = Annotated[
    tuple[Annotated[str, AfterValidator(_pronunciation)], ...],
    Field(strict=False, min_length=1, max_length=MAX_VARIANTS),
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value),
]


class Sleep(Section):
    wake_on: Literal["speech", "sound"] = "speech"
    look_back_ms: int = Field(default=20, ge=0, le=100)
    quiet_ms: int = Field(default=560, ge=100, le=10_000)
    wake_db: float = Field(default=2.5, ge=1, le=20)


class SpotterSettings(Section):
    """`words` are what an event can report. `wake` is the one that opens the wake window.

    A word that has `pronunciations` is a typed phrase, which the decoder finds by its phonemes.
    So are the intents of the `grammar`, which a model folder keeps in a file of its own. It does
    the same with the templates of the `learned` phrases, which the matcher finds.
    """

    words: Annotated[tuple[str, ...], Field(strict=False)] = ()
    wake: str | None = None
    pronunciations: dict[str, Variants] = Field(default_factory=dict)
    grammar: InstanceOf[Grammar] = Field(default=Grammar(), exclude=True, repr=False)
    learned: dict[str, InstanceOf[Template]] = Field(default_factory=dict, exclude=True, repr=False)
    front_end: FrontEnd = FrontEnd()
    network: Network = Network()
    detector: Detector = Detector()
    decoder: Decoder = Decoder()
    sleep: Sleep = Sleep()

    @field_validator("words")
    @classmethod
    def _usable(cls, words: tuple[str, ...]) -> tuple[str, ...]:
        if len(words) > MAX_WORDS:
            raise ValueError(f"are {len(words)}, and a model takes at most {MAX_WORDS}")
        for word in words:
            if not word.strip() or word in (SILENCE, UNKNOWN) or _UNPRINTABLE.search(word):
                raise ValueError(f"cannot hold {word!r}")
            if words.count(word) > 1:
                raise ValueError(f"hold {word!r} twice")
        return words

    def __hash__(self) -> int:
        return hash(self.model_dump_json(exclude={"pronunciations"}))

    @property
    def labels(self) -> tuple[str, ...]:
        return SILENCE, UNKNOWN, *self.words

    def is_typed(self, word: str) -> bool:
        """Whether the decoder finds the word, which is a phrase or the intent of sentences."""
        return word in self.pronunciations or word in self.grammar.labels

    def has_output(self, word: str) -> bool:
        """Whether the word's score is a probability from the network itself."""
        return not self.is_typed(word) and word not in self.learned

    @property
    def intents(self) -> frozenset[str]:
        """The words that stand for sentences. A plain phrase is in the grammar for its rivals."""
        return self.grammar.labels.difference(self.pronunciations)

    @property
    def penalties(self) -> dict[str, float]:
        """Sentences are understood better with higher ones. Those also let music pass for a short
        phrase, so a network that listens for a typed wake phrase keeps the lower ones."""
        kind = "sentence_" if self.intents and self.wake not in self.pronunciations else ""
        return {key: getattr(self.decoder, kind + key) for key in ("blank_penalty", "prior_weight")}

    @property
    def max_slots(self) -> int:
        """How many the library has room for."""
        return max(len(self.grammar.slots), self.decoder.room_for_slots) * self.decodes

    @property
    def decodes(self) -> bool:
        """Whether the model needs the decoder."""
        return bool(self.pronunciations or self.grammar.endings or self.grammar.trained_words)

    def with_only(self, words: Sequence[str]) -> Self:
        """The settings of a model that always listens for just these of its words."""
        said = {word: each for word, each in self.pronunciations.items() if word in words}
        endings = tuple(each for each in self.grammar.endings if each.label in words)
        trained = tuple(each for each in self.grammar.trained_words if each.text in words)
        grammar = replace(self.grammar, endings=endings, trained_words=trained)
        if not endings:
            grammar = replace(grammar, words=(), arcs=(), slots=())
        if not (endings or trained) and self.wake in words:
            grammar = Grammar()
        update = {"words": tuple(words), "wake": None, "pronunciations": said, "grammar": grammar}
        learned = {word: each for word, each in self.learned.items() if word in words}
        same = {kind + key: x for key, x in self.penalties.items() for kind in ("", "sentence_")}
        decoder = self.decoder.model_copy(update=same)
        return self.model_copy(update=update | {"decoder": decoder, "learned": learned})

    def needs_wake(self, word: str) -> bool:
        """Whether the word is a command that fires only in the wake window."""
        return self.wake not in (None, word)
