"""The part that each of a model's words plays in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.language.base import Language
from gru_kws.language.languages import ENGLISH
from gru_kws.model.recipe import Recipe
from gru_kws.training.corpus import phonetics


@dataclass(frozen=True)
class Vocabulary:
    """A word has one of the network's `outputs`, or is `decoded` from the phonemes given here.

    It is `taught` from recordings or synthesized takes, or else only kept from the base model.
    """

    outputs: tuple[str, ...]
    decoded: Mapping[str, str]
    taught: tuple[str, ...]
    language: Language = ENGLISH

    @classmethod
    def of(cls, recipe: Recipe, taught: Sequence[str]) -> Self:
        usual = {phrase: phonetics.usual(ways[0]) for phrase, ways in recipe.pronunciations.items()}
        outputs = tuple(word for word in recipe.words if not recipe.is_typed(word))
        return cls(outputs, usual, tuple(taught), recipe.language)

    @property
    def kept(self) -> tuple[str, ...]:
        return tuple(word for word in (*self.outputs, *self.decoded) if word not in self.taught)

    def label(self, word: str) -> int:
        """The place of its output. Decoded phrases are numbered after the outputs."""
        return FIRST_WORD + [*self.outputs, *self.decoded].index(word)

    def is_decoded(self, label: int) -> bool:
        return label >= FIRST_WORD + len(self.outputs)

    def phonemes(self, text: str) -> str:
        return self.decoded.get(text) or phonetics.phonemes(text, self.language)

    @cached_property
    def by_sounds(self) -> dict[tuple[str, ...], int]:
        """The label of each taught word by its sounds, which finds its homophones too."""
        found = {phonetics.sounds(self.phonemes(word)): self.label(word) for word in self.taught}
        return {sounds: label for sounds, label in found.items() if sounds}
