"""The words of a job: those of the base, of the folders and of the command line, merged."""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from gru_kws.data.corpus import word_key
from gru_kws.errors import KwsError
from gru_kws.model.model import Model


@dataclass(frozen=True)
class Words:
    """The network is `taught` those that are recorded or `said`, which is by synthesis."""

    every: tuple[str, ...]
    wake: str | None
    taught: tuple[str, ...]
    said: frozenset[str]


def by_key(words: Sequence[str]) -> dict[str, str]:
    """Each word once, as it was first spelt."""
    spelt: dict[str, str] = {}
    for word in words:
        spelt.setdefault(word_key(word), unicodedata.normalize("NFC", word.strip()))
    return spelt


def refuse_inherited_sentences(base: Model, kept: Sequence[str]) -> None:
    """An intent would be taken for a phrase that is said as its name is."""
    if base.recipe.intents.intersection(kept):
        raise KwsError("the model to start from has sentences: give them again, or other ones")


def inherited_wake(base: Model | None, kept: Sequence[str]) -> str | None:
    """The base's wake phrase, if it is among the words that are kept."""
    if base and base.wake and not base.wake_model and word_key(base.wake) in by_key(kept):
        return base.wake
    return None


def merge(
    listed: Sequence[str],
    recordings: Sequence[str],
    say: Sequence[str],
    wake: str | None,
    base: Model | None,
) -> Words:
    """A word is spelt as the base spells it, or else as its folder does."""
    recorded, trained = by_key(recordings), by_key(base.trained_words if base else ())
    known = trained | by_key(base.own_words if base else ())
    unheard_wake = [wake] if wake and word_key(wake) not in recorded | known else []
    # An output that learned from real voices would only lose by learning from synthesized ones.
    said = {key: text for key, text in by_key([*say, *unheard_wake]).items() if key not in trained}
    available = said | recorded | known
    wanted = by_key([*listed, *say, *filter(None, [wake])])
    for key, word in wanted.items():
        if key not in available:
            nearest = difflib.get_close_matches(key, available, 1, 0)[0]
            raise KwsError(f"there are no clips of {word!r}; the nearest is {available[nearest]!r}")
    final = {key: available[key] for key in wanted}
    return Words(
        tuple(final.values()),
        final[word_key(wake)] if wake else None,
        tuple(word for key, word in final.items() if key in recorded | said),
        frozenset(final[key] for key in said),
    )
