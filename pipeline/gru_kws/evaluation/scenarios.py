"""The streams in which `hit_rate` is measured again, by their names in `hit_rate_by_condition`."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import cycle

from gru_kws.data import corpus
from gru_kws.data.corpus import Recording
from gru_kws.engines.base import Engine
from gru_kws.evaluation import backgrounds, trials
from gru_kws.evaluation.backgrounds import Signal, background, pink_noise
from gru_kws.evaluation.conditions import Condition, impulse_response, synthetic_response
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.streams import StreamResult, run_clips, run_trials
from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.model import Model

Scenario = Callable[[Engine], StreamResult]
"""It prepares its sounds when it is run, so that one that is left out costs nothing."""

SNR_DB = 10
TALKER_SNR_DB = 15
RT60_SECONDS = 0.9
ROBUSTNESS = {
    "voice half an octave higher": Condition(pitch=2**0.5),
    "word twice as long": Condition(stretch=2),
    "gain -24 dB": Condition(gain_db=-24),
    "gain +12 dB": Condition(gain_db=12),
    "clock -2%": Condition(clock_error=-0.02),
    "clock +2%": Condition(clock_error=0.02),
    "hum 50 Hz": Condition(hum_dbfs=-40, hum_hz=50),
    "hum 60 Hz": Condition(hum_dbfs=-40, hum_hz=60),
    "DC +8000": Condition(dc_offset=8000),
}
_SECONDS_PER_CLIP = 5
"""A background that is this long for each clip does not repeat, unless the clips are over 4 s."""


def clips_by_word(model: Model, clips: Sequence[Recording]) -> dict[str, list[Recording]]:
    """The clips of each of the model's words that has any."""
    found: dict[str, list[Recording]] = {}
    for clip, label in zip(clips, corpus.label_indices(clips, model.labels), strict=True):
        if label >= FIRST_WORD:
            found.setdefault(model.labels[label], []).append(clip)
    return found


def _pairs(pairs: Sequence[trials.Pair], gap: float) -> Scenario:
    return lambda engine: run_trials(engine, trials.pairs(engine.model, pairs, gap))


def scenarios(model: Model, data: EvaluationSet, full: bool = False) -> dict[str, Scenario]:
    """Those that the recordings allow. `full` adds the harder and the rarer ones."""
    by_word = clips_by_word(model, trials.shuffled(data.clips))
    if not by_word:
        return {}
    wakes = by_word.pop(model.wake or "", [])
    commands = trials.shuffled([clip for clips in by_word.values() for clip in clips])
    seconds = min(_SECONDS_PER_CLIP * len(data.clips), backgrounds.MAX_SECONDS)

    @cache
    def talk() -> Signal:
        return background(data.speech, seconds)

    def clips_in(condition: Callable[[], Condition]) -> Scenario:
        return lambda engine: run_clips(engine, data.clips, condition())

    def under(sound: Callable[[], Signal], snr_db: float) -> Scenario:
        return clips_in(lambda: Condition(noise=sound(), snr_db=snr_db))

    found = {}
    if data.speech:
        found[f"talker {TALKER_SNR_DB} dB SNR"] = under(talk, TALKER_SNR_DB)
    if data.noise:
        found[f"noise {SNR_DB} dB SNR"] = under(lambda: background(data.noise, seconds), SNR_DB)
    if data.music:
        found[f"music {SNR_DB} dB SNR"] = under(lambda: background(data.music, seconds), SNR_DB)
    if data.rooms:
        measured = Condition(rooms=[impulse_response(room) for room in data.rooms])
        found["measured rooms"] = clips_in(lambda: measured)
    if plain := [own for word, own in by_word.items() if not trials.is_intent(model.recipe, word)]:
        twice = [pair for clips in plain for pair in trials.paired(clips)]
        mixed = trials.paired(trials.shuffled([clip for clips in plain for clip in clips]))
        found["quick commands"] = _pairs(mixed, trials.QUICK_GAP_SECONDS)
        found["same word twice"] = _pairs(trials.shuffled(twice), trials.QUICK_GAP_SECONDS)
    if wakes and commands:
        pairs = list(zip(wakes, cycle(commands)))
        found["wake, then command"] = _pairs(pairs, trials.WAKE_GAP_SECONDS)
    if data.speech and (wakes or full):
        found["run-on talk"] = lambda engine: run_trials(
            engine, trials.run_on(trials.singles(model, wakes or commands), talk())
        )
    if not full:
        return found

    if data.speech:
        found[f"talker {SNR_DB} dB SNR"] = under(talk, SNR_DB)
    found[f"RT60 {RT60_SECONDS} s"] = clips_in(
        lambda: Condition(rooms=[synthetic_response(RT60_SECONDS, seed) for seed in range(8)])
    )
    found["automatic gain"] = clips_in(
        lambda: Condition(noise=pink_noise(), noise_dbfs=-55, snr_db=30, automatic_gain=True)
    )
    for name, condition in ROBUSTNESS.items():
        found[name] = partial(run_clips, clips=data.clips, condition=condition)
    return found
