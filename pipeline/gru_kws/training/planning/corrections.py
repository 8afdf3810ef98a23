"""The job of a field fix, which mends a model's mistakes and changes nothing else."""

from dataclasses import replace
from pathlib import Path

from gru_kws.data import splits
from gru_kws.data.corpus import Recording
from gru_kws.data.labels import UNKNOWN, word_key
from gru_kws.evaluation import learned
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.training import mistakes
from gru_kws.training.job import Folders, Job
from gru_kws.training.planning import sources
from gru_kws.training.planning.settings import MENDING
from gru_kws.training.vocabulary import Vocabulary


def _is_set_aside(clip: Recording) -> bool:
    """By the user's own folders. A hash of its name must not keep a mistake from being mended."""
    return clip.split != "train" and bool(splits.of_path(Path(str(clip.source)).parent))


def _recipe(base: Model, own: Recipe) -> Recipe:
    kept = base.recipe.model_dump(include={"pronunciations", "budget"})
    table = base.settings_under(own, MENDING | kept)
    table |= {"words": base.own_words, "wake": None if base.wake_model else base.wake}
    recipe = parse_recipe(table, "the model to start from")
    return recipe.model_copy(update={"grammar": base.recipe.grammar})


def plan(own: Recipe, folders: Folders, base: Model, others: tuple[str, ...] = ()) -> Job | None:
    """None if the clips bring a new word, or if more of their new takes are heard than are wrong:
    then they are for fine-tuning. The `others` are words of the model's other network."""
    changes = own.words or own.pronunciations or own.rivals or own.training.density < 1
    if changes or base.kind != "audio":
        return None
    data = sources.select(folders, [*base.own_words, *others])
    clips = data["clips"]
    if not {*map(word_key, clips.words)} <= {*map(word_key, [*base.own_words, *others])}:
        return None
    given = [clip for clip in clips.train + clips.validation if not _is_set_aside(clip)]
    wrong, right = mistakes.try_clips(base, base.own_words, given)
    known = learned.Takes(base)
    new_takes = sum(t.word != UNKNOWN and t.pcm not in known for t in right)
    if new_takes > len(wrong) or len(given) > mistakes.MOST_CLIPS or not (wrong or others):
        return None
    taken = {trial.clip for trial in wrong}
    data["clips"] = replace(
        clips,
        train=[clip for clip in clips.train if clip not in taken],
        validation=[clip for clip in clips.validation if clip not in taken],
        title=f"Other clips in {folders.clips}",
        details=[],
    )
    if wrong and not folders.speech:
        data |= sources.public(folders)
    recipe = _recipe(base, own)
    vocabulary = Vocabulary.of(recipe, ())
    return Job(recipe, vocabulary, frozenset(), data, base, base, mistakes=wrong, only_mends=True)
