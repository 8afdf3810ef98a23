"""The sections of a recipe that only training reads."""

from typing import Annotated

from pydantic import AfterValidator, Field

from gru_kws.fixed.settings import Section
from gru_kws.language import languages
from gru_kws.language.base import Language


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"should give the lower end first: [{ends[1]:g}, {ends[0]:g}]")
    return ends


Texts = Annotated[tuple[str, ...], Field(strict=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1000)]
_Decibels = Annotated[float, Field(ge=-100, le=100)]
_Factor = Annotated[float, Field(ge=0.25, le=4)]
DecibelRange = Annotated[
    tuple[_Decibels, _Decibels], Field(strict=False), AfterValidator(_ascending)
]
FactorRange = Annotated[tuple[_Factor, _Factor], Field(strict=False), AfterValidator(_ascending)]


class Training(Section):
    """A step learns from `batch` scenes. The losses are weighed against that of one phoneme."""

    seed: int = Field(default=1, ge=0, lt=2**31)
    steps: int = Field(default=20_000, ge=1, le=10_000_000)
    batch: int = Field(default=48, ge=4, le=256)
    scene_seconds: float = Field(default=8.0, ge=3.4, le=30)
    learning_rate: float = Field(default=8e-3, gt=0, le=1)
    weight_decay: Fraction = 0.03
    dropout: float = Field(default=0.0, ge=0, lt=1)
    clip_norm: float = Field(default=1.0, gt=0)
    miss_weight: Weight = 6.0
    false_alarm_weight: Weight = 12.0
    false_accept_weight: Weight = 3.0
    phrase_miss_weight: Weight = 3.0
    phrase_false_alarm_weight: Weight = 3.0
    distillation_weight: Weight = 1.0
    state_distillation_weight: Weight = 0.0
    density: float = Field(default=1.0, gt=0, le=1)
    aligned_words: int = Field(default=10_000_000, ge=0)
    store_outputs: bool = False


class Sampling(Section):
    """How often each kind of sound is drawn, in proportion. A kind with no data is left out."""

    keywords: float = Field(default=26.0, gt=0, le=1000)
    concatenated_keywords: Weight = 0.0
    other_words: Weight = 5.0
    synthesized_words: Weight = 6.0
    spliced_words: Weight = 4.0
    sound_alikes: Weight = 5.0
    short_phrases: Weight = 14.0
    sentences: Weight = 26.0
    untranscribed: Weight = 3.0
    noises: Weight = 6.0
    hard_negatives: Weight = 5.0


class Augmentation(Section):
    """A fraction is the share of the scenes that get an effect. A range is [lowest, highest]."""

    waveform_copies: int = Field(default=3, ge=0, le=100)
    tempo: FactorRange = (0.78, 1.28)
    slow_speech: Fraction = 0.08
    frequency_warp: FactorRange = (0.84, 1.19)
    high_voice: Fraction = 0.08
    words_after_talk: Fraction = 0.04
    whisper: Fraction = 0.04
    talker: Fraction = 0.3
    talker_snr_db: DecibelRange = (9.0, 28.0)
    noise: Fraction = 0.55
    noise_snr_db: DecibelRange = (3.0, 35.0)
    reverberation: Fraction = 0.35
    equalizer: Fraction = 0.8
    hiss: Fraction = 0.25
    hum: Fraction = 0.08
    clicks: Fraction = 0.08
    automatic_gain: Fraction = 0.12
    band_masks: Fraction = 0.4
    level_dbfs: DecibelRange = (-62.0, 0.0)


class Synthesis(Section):
    """How much speech to synthesize. `takes` and `near_misses` are counts for each word.

    `commands` are sentences of the grammar, and `sentences` are other talk.
    """

    language: str = Field(default="en-us", pattern=languages.CODE)
    piper_voices: Texts = ("en_US-ljspeech-medium", "en_US-john-medium")
    takes: int = Field(default=150, ge=0, le=10_000)
    near_misses: int = Field(default=150, ge=0, le=10_000)
    other_words: int = Field(default=1200, ge=0, le=100_000)
    sentences: int = Field(default=400, ge=0, le=20_000)
    commands: int = Field(default=400, ge=0, le=20_000)
    sound_alikes: Texts = ()
    never_say: Texts = ()

    @property
    def english(self) -> bool:
        return languages.of(self.language).is_english


class TrainingSettings(Section):
    training: Training = Training()
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()
    synthesis: Synthesis = Synthesis()

    @property
    def language(self) -> Language:
        """Of all the typed text, whether or not it is synthesized."""
        return languages.of(self.synthesis.language)
