"""What to train: the data, the words and the recipe. `planning` makes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gru_kws.data.selection import Selection
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.training.mistakes import Trial, counts
from gru_kws.training.vocabulary import Vocabulary


@dataclass(frozen=True)
class Folders:
    """`clips` has a folder for each word, and `rooms` have impulse responses."""

    clips: Path | None = None
    speech: Sequence[Path] = ()
    noise: Sequence[Path] = ()
    music: Sequence[Path] = ()
    rooms: Sequence[Path] = ()


@dataclass(frozen=True)
class Job:
    """`data` has what was found in each kind of folder, under the names of `Folders`.

    The words that are `said` came as text, and must be synthesized.
    """

    recipe: Recipe
    vocabulary: Vocabulary
    said: frozenset[str]
    data: dict[str, Selection]
    base: Model | None
    teacher: Model | None
    notes: Sequence[str] = ()
    mistakes: Sequence[Trial] = ()
    """The base's, among the clips."""
    only_mends: bool = False
    """Whether the base stays as it is but for those."""

    def describe(self) -> str:
        """What was understood, for the user to check before training starts."""
        found = [each.describe() for each in self.data.values() if each.train or each.validation]
        words = [
            f'"{w}"' + " (the wake phrase)" * (w == self.recipe.wake) for w in self.recipe.words
        ]
        start = f"from the model {self.base.id}" if self.base else "from scratch"
        said = [f'  "{w}" is said {phonemes}' for w, phonemes in self.vocabulary.decoded.items()]
        if self.mistakes:
            wrong = " and ".join(f"{n} {kind}" for kind, n in counts(self.mistakes).items() if n)
            found.append(f"To mend{', and to change nothing else' * self.only_mends}: {wrong}")
        return "\n".join([*found, f"Keywords, {start}: {', '.join(words)}", *said, *self.notes])
