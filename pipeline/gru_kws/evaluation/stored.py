"""A network's stored outputs on speech and noise, and the thresholds that they give in seconds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gru_kws.data import audio
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.corpus import Recording
from gru_kws.errors import KwsError
from gru_kws.evaluation import calibrator, peaks, sounds
from gru_kws.evaluation.calibrator import Calibrator, Choice, Limit
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.peaks import Heard, Passage
from gru_kws.evaluation.trials import shuffled
from gru_kws.fixed import detector
from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.fixed.prominence import levels_of
from gru_kws.model import background, folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.model.tflite import read_network
from gru_kws.progress import progress
from gru_kws.targets.features import compiled_features

ROW_STEPS = 1000
_ROWS_AT_ONCE, _ROWS_TO_DECODE = 48, 256
SPEECH_HOURS, OTHER_HOURS = 3.2, 0.3
"""The most that is stored of speech, and of each other kind. An hour takes about 0.7 MB."""
EVENTS_TO_DECODE = 20
"""No more of a sound is decoded than its budget would allow this many events in."""
_CLOSE_DISTILLATION = 1.0
"""With a lower weight, a network strays too far for its teacher's outputs to stand for its own."""


def _record(model: Model, recordings: Sequence[Recording], kind: str) -> background.Outputs | None:
    front_end, network = model.recipe.front_end, read_network(model.tflite)
    step = front_end.hop * model.recipe.network.frames_per_step
    row, transcripts = ROW_STEPS * step, []
    hours = SPEECH_HOURS if kind == sounds.SPEECH else OTHER_HOURS

    def chunks() -> Iterator[Pcm]:
        taken = 0
        for recording in progress(shuffled(recordings), f"outputs on {kind}"):
            first = taken
            for chunk in recording.chunks():
                taken += len(chunk)
                if taken > hours * 3600 * audio.SAMPLE_RATE:
                    return
                yield chunk
            if recording.text:
                transcripts.append((first // step, -(-taken // step), recording.text))

    parts, levels, held = [], [], np.zeros(0, np.int16)
    for chunk in audio.rechunk(chunks(), _ROWS_AT_ONCE * row):
        joined = np.concatenate([held, chunk])
        whole, held = np.split(joined, [len(joined) // row * row])
        if len(whole):
            features = compiled_features(front_end)(whole.reshape(-1, row))
            parts.append(network.run(features.reshape(-1, ROW_STEPS, network.inputs))[0])
            levels.append(levels_of(features).reshape(len(features), ROW_STEPS, -1).max(axis=2))
    return (
        background.Outputs.of_logits(np.concatenate(parts), np.concatenate(levels), transcripts)
        if parts
        else None
    )


def _inherited(model: Model, teacher: Model | None) -> background.Background:
    """The teacher's outputs, for the words of a model that was held close to them. One that is
    dropped is unknown speech, and a new one never rises. A model from `new` has none of its own."""
    if not teacher or model.recipe.training.distillation_weight < _CLOSE_DISTILLATION:
        return {}
    shipped = (folder.load(name) for name in (folder.phoneme_base(), *folder.SHIPPED))
    same = (each.background for each in shipped if each.tflite == teacher.tflite)
    if not (file := teacher.background or next(same, None)):
        return {}
    known, own = teacher.trained_words, model.trained_words
    places = [FIRST_WORD + own.index(word) if word in own else FIRST_WORD - 1 for word in known]
    places = [*range(FIRST_WORD), *places, *range(FIRST_WORD + len(own), model.floating.outputs)]
    stored = background.unpack(file, teacher.floating.outputs)
    return {kind: sound.moved(places, model.floating.outputs) for kind, sound in stored.items()}


def with_background(model: Model, data: EvaluationSet, teacher: Model | None = None) -> Model:
    """The recordings must be ones that the network never trained on. Its ID stays the same.

    Where they have too little speech, or nothing else, the outputs of the `teacher` stand in. If
    those cannot, too little speech is stored only where the recipe asks for it.
    """
    if not model.recipe.network.phonemes:
        raise KwsError("the network has no phoneme outputs to store")
    kinds = sounds.kinds(data).items()
    stored = {kind: sound for kind, some in kinds if (sound := _record(model, some, kind))}
    step = model.recipe.front_end.hop * model.recipe.network.frames_per_step
    talk = stored[sounds.SPEECH].steps * step / SAMPLE_RATE / 3600 if sounds.SPEECH in stored else 0
    if talk < calibrator.ENOUGH_HOURS:
        stored = _inherited(model, teacher) or (
            stored if model.recipe.training.store_outputs else {}
        )
    elif len(stored) == 1:
        stored = _inherited(model, teacher) | stored
    return replace(model, background=background.pack(stored) if sounds.SPEECH in stored else None)


def _heard(
    recipe: Recipe,
    words: Sequence[str],
    trained_words: Sequence[str],
    stored: background.Background,
    hours: Mapping[str, float],
) -> dict[str, Heard]:
    """The peaks of these words in about so many hours of each sound, taken from all over it.

    All kinds are decoded side by side, since a step takes little longer for more rows.
    """
    own, step = recipe.with_only(words), recipe.front_end.hop * recipe.network.frames_per_step
    row, rows = stored[sounds.SPEECH].levels.shape[1] * step, {}
    for kind, sound in stored.items():
        wanted = int(np.clip(np.ceil(hours[kind] * 3600 * SAMPLE_RATE / row), 1, len(sound.levels)))
        rows[kind] = np.arange(wanted) * len(sound.levels) // wanted
    codes = np.concatenate([stored[kind].codes[some] for kind, some in rows.items()])
    levels = np.concatenate([stored[kind].levels[some] for kind, some in rows.items()])
    found = []
    for some in np.array_split(np.arange(len(levels)), -(-len(levels) // _ROWS_TO_DECODE)):
        logits = background.Outputs(codes[some], levels[some], []).logits()
        scores = detector.scores(logits, own, trained_words, levels[some])
        found.append(each := peaks.find(scores.reshape(-1, scores.shape[2]), own))
        places, within = np.divmod(each["sample"] - 1, scores.shape[1] * recipe.front_end.hop)
        each["sample"] = some[places] * row + np.minimum(within + 1, row - 1)
        each["word"] = np.array([recipe.words.index(word) for word in words])[each["word"]]
    every, heard, first = np.concatenate(found), {}, 0
    places, within = np.divmod(every["sample"], row)
    for kind, some in rows.items():
        inside, sound = (places >= first) & (places < first + len(some)), stored[kind]
        each = every[inside]
        each["sample"] = some[places[inside] - first] * row + within[inside]
        passages = [
            Passage(start * step, end * step, text) for start, end, text in sound.transcripts
        ]
        whole = Heard.of(recipe, each, len(some) * row, passages)
        transcribed = whole.transcribed_hours * len(some) / len(sound.levels)
        heard[kind], first = replace(whole, transcribed_hours=transcribed), first + len(some)
    return heard


def _hours_to_decode(recipe: Recipe, kind: str, in_window: bool) -> float:
    keys = [sounds.budget_key(kind), *[sounds.EVERYDAY] * (kind != sounds.SPEECH)]
    budgets = [calibrator.per_hour(recipe.budget, key, in_window) for key in keys]
    return EVENTS_TO_DECODE / min(filter(None, budgets))


def _shown_by_base(base: Model, stored: background.Background) -> dict[str, float]:
    """For each sound, the share of the base's budget that its trained words seem to take."""
    recipe = base.recipe
    own = Calibrator(recipe, base.thresholds)
    if words := [word for word in recipe.words if recipe.has_output(word)]:
        hours = {kind: _hours_to_decode(recipe, kind, False) for kind in stored}
        own.add_sounds(_heard(recipe, words, base.trained_words, stored, hours), False)
    return {limit.sound: limit.events[:, 0].sum() / limit.allowed for limit in own.limits}


def _trust_base(
    limits: Calibrator, base: Model, trained: Mapping[str, float], stored: background.Background
) -> None:
    """At their thresholds the base's own words kept its budgets, in its C and on more recordings.

    The stored outputs are coarse and know no sleep, so they cannot show more false alarms than
    that. They hold no clips, so each word is taken to have had an equal part of the false accepts.
    """
    recipe, own = limits.recipe, np.array([word in trained for word in limits.recipe.words])
    shares = _shown_by_base(base, stored) if (own & ~limits.in_window).any() else {}
    for at, limit in enumerate(limits.limits):
        if not limit.in_window:
            factors = np.where(own, 1 / max(shares.get(limit.sound, 1), 1), 1)
            limits.limits[at] = replace(limit, events=limit.events * factors[:, None])
    before = np.array([[trained.get(word, 1)] for word in recipe.words])
    lower = peaks.log_odds(before) - peaks.log_odds(limits.candidates)
    clips, most = 1000, calibrator.AIM * base.recipe.budget.false_accept_rate
    measured = base.metrics.get("details", {}).get("false_accept_rate", {"interval": [most]})
    share = min(measured["interval"][-1], most) / len(base.words)
    events = own[:, None] * clips * share * np.exp(lower / peaks.PRIOR_SCALE)
    budget = recipe.budget.false_accept_rate
    limits.limits.append(Limit(calibrator.OTHER_WORDS, "false_accept_rate", budget, clips, events))


def choose(
    recipe: Recipe, base: Model, trained_words: Sequence[str], trained: Mapping[str, float]
) -> list[Choice]:
    """For each of the recipe's words, on the network and the stored outputs of `base`.

    `trained_words` name the network's outputs, and `trained` has the base's threshold for each word
    that is one. That only rises, unless the word is now a command behind a wake phrase. A word
    that is neither trained nor typed gives no false alarms.
    """

    def floor(word: str) -> float:
        if recipe.is_typed(word):
            return calibrator.lowest_threshold(recipe, word)
        lowest = calibrator.LOWEST_IN_WINDOW if recipe.needs_wake(word) else 1
        return min(trained.get(word, 1), lowest)

    assert base.background
    stored = background.unpack(base.background, base.floating.outputs)
    limits = Calibrator(recipe, [floor(word) for word in recipe.words])
    scored = [word for word in recipe.words if recipe.is_typed(word) or word in trained]
    for in_window in (False, True):
        if words := [word for word in scored if recipe.needs_wake(word) == in_window]:
            hours = {kind: _hours_to_decode(recipe, kind, in_window) for kind in stored}
            limits.add_sounds(_heard(recipe, words, trained_words, stored, hours), in_window)
    if base.wake is None and not base.metrics_are_stale:
        _trust_base(limits, base, trained, stored)
    return limits.choose(limits.usual_misses())[0]
