"""Fits what `new --takes` needs to a model's network, and stores it in the model's folder.

Usage: fit_embedding.py MODEL DATA PHRASES

Run it again whenever the network changes. The embedding learns from the training data in DATA that
one sound stays the same in noise, in a room and in another voice. The rule for a template's limit
is then fitted on DATA's validation speech, and on the folders of takes below PHRASES: some hundred
phrases that are not in that speech.
"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from gru_kws.creating import takes as creating
from gru_kws.data import audio, corpus, levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines import open_engine
from gru_kws.evaluation.backgrounds import background
from gru_kws.evaluation.conditions import CLEAN, Condition, synthetic_response
from gru_kws.evaluation.template_thresholds import PER_HOUR_AT_LIMIT
from gru_kws.evaluation.trials import shuffled
from gru_kws.fixed import detector, embedding, lesson, matcher
from gru_kws.fixed.embedding import DIMENSIONS, STEP_SAMPLES, Embedding, Frames
from gru_kws.fixed.network import STATE_BITS
from gru_kws.model import folder
from gru_kws.model.model import Model

SNIPPETS, CLIPS_PER_WORD = 1200, 40
GAP_STEPS = 13
SHARES = {
    "speech in noise": 0.4,
    "speech in loud noise": 0.3,
    "speech with a talker": 0.3,
    "speech in a room": 0.2,
    "speech higher": 0.1,
    "speech lower": 0.1,
    "words in noise": 0.5,
    "words in loud noise": 0.5,
    "words with a talker": 0.4,
    "words by another": 0.4,
}
BATCH, RIVALS, TEMPERATURE = 768, 1024, 0.08
TEMPLATES, PEAKS, PEAK_STEPS = 240, 12, 50
STEPS_PER_HOUR = 3600 * SAMPLE_RATE / STEP_SAMPLES

States = NDArray[np.int32]
Pairs = dict[str, tuple[States, States]]
rng = np.random.default_rng(0)


def heard(model: Model, chunks: Iterable[Pcm], *, sleep: bool) -> tuple[States, NDArray[np.int16]]:
    """The state and the level of each step."""
    states, features, stepped, hops = [], [], [], np.zeros(1, np.int64)
    for trace in open_engine("host", model, sleep=sleep).stream(audio.rechunk(chunks)):
        hops = hops[-1] + np.cumsum(np.insert(trace.awake, 0, False))
        stepped.append(np.diff(detector.steps_done(hops, model.recipe)) > 0)
        states.append(trace.states[stepped[-1]])
        features.append(trace.features[:, :1])
    return np.concatenate(states), lesson.step_levels(*map(np.concatenate, (features, stepped)))


@dataclass(frozen=True)
class Sounds:
    """Clips with gaps between them, and the steps of each that a lesson would keep."""

    model: Model
    clips: Sequence[Pcm]
    spans: dict[int, slice]

    @classmethod
    def of(cls, model: Model, clips: Sequence[Pcm]) -> "Sounds":
        sounds = cls(model, [np.pad(each, (0, -len(each) % STEP_SAMPLES)) for each in clips], {})
        steps, at = heard(model, sounds.played(CLEAN, vary=False), sleep=False)[1], 0
        silent = lesson.silent_level(model.recipe.front_end)
        for number, clip in enumerate(sounds.clips):
            own = slice(at, at := at + len(clip) // STEP_SAMPLES + 2 * GAP_STEPS)
            if (sound := lesson.find_sound(steps[own], silent)) and sound.end:
                first, end = sound.first - lesson.MARGIN_STEPS, sound.end + lesson.MARGIN_STEPS
                sounds.spans[number] = slice(own.start + first, own.start + end)
        return sounds

    def played(self, condition: Condition, *, vary: bool) -> Iterable[Pcm]:
        at = 0
        for clip in self.clips:
            signal = np.resize(condition.clip(clip), len(clip))
            signal *= levels.amplitude(rng.uniform(-12, 4) * vary)
            yield (mixed := condition.mix(signal, [GAP_STEPS * STEP_SAMPLES] * 2, at))
            at += len(mixed)

    def takes(self, condition: Condition = CLEAN) -> list[States]:
        states = heard(self.model, self.played(condition, vary=condition != CLEAN), sleep=False)[0]
        return [states[span] for span in self.spans.values()]


def cores(takes: Sequence[States]) -> States:
    return np.concatenate([take[lesson.MARGIN_STEPS : -lesson.MARGIN_STEPS] for take in takes])


def contrastive_loss(_: object, vectors: keras.KerasTensor) -> keras.KerasTensor:
    """Of a batch that holds the first of each pair, then the second of each, and then rivals."""
    first, second, rivals = ops.split(ops.normalize(vectors), [BATCH, 2 * BATCH])
    against = ops.logsumexp(ops.matmul(first, ops.transpose(rivals)) / TEMPERATURE, axis=1)
    return ops.mean(against - ops.sum(first * second, axis=1) / TEMPERATURE)


def projection(pairs: Pairs, steps: int) -> Embedding:
    """It starts from the directions in which pairs differ least. Its rule is still empty."""

    def drawn(count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        shares = np.array([SHARES[kind] for kind in pairs])
        counts = rng.multinomial(count, shares / shares.sum())
        places = [rng.integers(len(a), size=n) for (a, _), n in zip(pairs.values(), counts)]  # noqa: B905
        first, second = (
            np.concatenate([pair[side][at] for pair, at in zip(pairs.values(), places)])  # noqa: B905
            for side in (0, 1)
        )
        return first.astype(np.float32) / 2**STATE_BITS, second.astype(np.float32) / 2**STATE_BITS

    first, second = drawn(50_000)
    mean, (sizes, axes) = first.mean(axis=0), np.linalg.eigh(np.cov(first.T))
    damping = sizes.mean() / (20 * sizes + sizes.mean())
    whitening = (axes * np.sqrt((1 - damping) / sizes.clip(1e-9))).astype(np.float32)
    start = np.linalg.eigh(np.cov(((first - second) @ whitening).T) / 2 + np.diag(damping))[1]
    layer = keras.layers.Dense(DIMENSIONS)
    network = keras.Sequential([keras.Input([len(mean)]), layer])
    layer.kernel.assign(start[:, :DIMENSIONS])
    rate = keras.optimizers.schedules.PolynomialDecay(0.01, steps, 0)
    network.compile(keras.optimizers.Adam(rate, beta_2=0.99), contrastive_loss, jit_compile=False)
    for _ in range(steps):
        batch = (np.concatenate([*drawn(BATCH), drawn(RIVALS)[0]]) - mean) @ whitening
        network.train_on_batch(batch, np.zeros(len(batch), np.float32))
    kernel, bias = layer.get_weights()
    weights = whitening @ kernel
    scale = 127 / np.abs(weights).max()
    rounded = np.rint(scale * weights.T).astype(np.int8)
    rounded[:, 1::2] = np.rint(scale * weights.T[:, 1::2] - rounded[:, ::2].astype(np.uint8) / 256)
    centre = mean * 2**embedding.OPERAND_BITS - 0.5  # operands are rounded down
    offset = 256 * scale * bias * 2**embedding.OPERAND_BITS - embedding.in_q8(rounded) @ centre
    return Embedding(
        rounded,
        np.rint(offset).astype(np.int32),
        np.zeros((embedding.COMMON_SOUNDS, DIMENSIONS), np.int8),
        np.zeros(embedding.RULE_TERMS, np.int16),
        np.ones(1, np.float32),
    )


def by_another(own: Embedding, takes: list[States], words: list[str]) -> tuple[States, States]:
    """The steps of each take, and those of the next takes of its word that match them."""
    firsts, seconds = [], []
    for at, take in enumerate(takes):
        for other in (each for each in (at - 1, at - 2) if words[each] == words[at]):
            firsts.append(core := cores([take]))
            seconds.append(takes[other][lesson.align(*map(own.frames, (core, takes[other])))[1]])
    return np.concatenate(firsts), np.concatenate(seconds)


def lowest_costs(rows: Frames, speech: Frames) -> NDArray[np.int16]:
    """In speech [steps, streams, DIMENSIONS], the lowest cost of each stretch, in rising order."""
    cells = np.full((len(rows), speech.shape[1]), matcher.UNREACHED, np.int16)
    ends = np.empty(speech.shape[:2], np.int16)
    for at, frames in enumerate(speech):
        cells = matcher.advance(cells, embedding.costs(rows, frames))
        ends[at] = cells[-1]
    return np.sort(ends.reshape(-1, PEAK_STEPS, ends.shape[1]).min(axis=1), axis=None)[: 20 * PEAKS]


def centres(frames: Frames) -> Frames:
    """Spherical k-means."""
    found = rng.choice(some := rng.choice(frames, 30_000), embedding.COMMON_SOUNDS, replace=False)
    for _ in range(15):
        nearest = embedding.costs(some, found).argmin(axis=1)
        found = embedding.to_unit(np.array([some[nearest == n].sum(0) for n in range(len(found))]))
    return found


def with_rule(
    own: Embedding, phrases: list[Frames], more: list[Frames], states: States
) -> Embedding:
    """A regression gives each limit up to a factor, which the phrases' false alarms then set."""
    own, templates = replace(own, common=centres(own.frames(states[::5]))), phrases + more
    length = 4 * PEAK_STEPS
    frames = own.frames(states[: len(states) // length * length]).reshape(-1, length, DIMENSIONS)
    speech = np.ascontiguousarray(frames.swapaxes(0, 1))
    lowest = np.array([lowest_costs(rows, speech) for rows in templates])
    lengths = np.array([[len(rows)] for rows in templates])
    terms = np.array([own.rule_terms(rows) for rows in templates])
    rule = np.linalg.lstsq(terms / lengths, (lowest[:, :PEAKS] / lengths).mean(axis=1))[0]
    ratios = np.sort((lowest / (terms @ rule)[:, None])[: len(phrases)], axis=None)
    allowed = round(PER_HOUR_AT_LIMIT * len(phrases) * len(states) / STEPS_PER_HOUR)
    steepness = np.log(16) / np.log(ratios[4 * allowed] / ratios[allowed // 4])
    rule = np.rint(rule * ratios[allowed] * 2**embedding.RULE_BITS)
    return replace(own, rule=rule.astype(np.int16), steepness=np.array([steepness], np.float32))


def snippets(data: Path) -> list[Pcm]:
    """The beginnings of sentences, as long as phrases are."""
    kinds = "speech/train", "more_speech/train/common-voice", "more_speech/train/speechocean762"
    recordings = [each for kind in kinds for each in shuffled(corpus.speech(data / kind))[:600]]
    found = []
    for recording in shuffled(recordings)[:SNIPPETS]:
        pcm = recording.pcm()
        start = levels.word_span(pcm)[0]
        found.append(pcm[start : start + round(rng.uniform(0.6, 1.9) * SAMPLE_RATE)])
    return found


def fitted(model: Model, data: Path, phrases: Path) -> Embedding:
    kinds = "noise/train", "more_noise/train/household", "more_noise/train/effects"
    noises = [each for kind in kinds for each in shuffled(corpus.noise(data / kind))[:250]]
    noise = Condition(noise=background(noises), snr_db=12)
    loud = Condition(noise=background(noises[::-1]), snr_db=6)
    talker = Condition(noise=background(corpus.speech(data / "speech/train"), 900), snr_db=13)
    room = Condition(rooms=[synthetic_response(tenths / 10, tenths) for tenths in range(1, 6)])
    training = shuffled(corpus.only(corpus.clips(data / "speech_commands"), "train"))
    names = sorted({clip.word for clip in training if clip.word.isalpha()})
    clips = [c for name in names for c in [c for c in training if c.word == name][:CLIPS_PER_WORD]]
    said = [
        (CLEAN if at % 2 else room).mix(clip.pcm().astype(np.float32), (0, 0), at)
        for at, clip in enumerate(clips)
    ]
    words, speech = Sounds.of(model, said), Sounds.of(model, snippets(data))
    word_takes, speech_takes = words.takes(), speech.takes()
    changed = {
        "speech in noise": speech.takes(noise),
        "speech in loud noise": speech.takes(loud),
        "speech with a talker": speech.takes(talker),
        "speech in a room": speech.takes(room),
        "speech higher": speech.takes(Condition(pitch=1.15)),
        "speech lower": speech.takes(Condition(pitch=0.87)),
        "words in noise": words.takes(noise),
        "words in loud noise": words.takes(loud),
        "words with a talker": words.takes(talker),
    }
    clean = {"speech": cores(speech_takes), "words": cores(word_takes)}
    pairs = {kind: (clean[kind.split()[0]], cores(takes)) for kind, takes in changed.items()}
    labels = [clips[number].word for number in words.spans]
    pairs["words by another"] = by_another(projection(pairs, 50), word_takes, labels)
    own = projection(pairs, 800)

    groups = [
        word_takes[at : at + 3]
        for at in range(0, len(labels) - 2, 3)
        if labels[at] == labels[at + 2]
    ]
    voices = zip(changed["speech in a room"], changed["speech higher"], speech_takes, strict=True)
    groups = shuffled(groups)[: TEMPLATES // 2] + [*map(list, voices)][: TEMPLATES // 2]
    more = [lesson.mean_rows([own.frames(take) for take in group]) for group in groups]
    said = []
    for place in sorted({path.parent for path in audio.recordings(phrases)}):
        recordings = [creating.played(path) for path in audio.recordings(place)[:3]]
        taught = lesson.Lesson(model.recipe.front_end)
        states, steps = heard(model, recordings, sleep=False)
        for frame, level in zip(own.frames(states), steps.tolist(), strict=True):
            taught.step(frame, level)
        said += [] if (rows := taught.rows()) is None else [rows]
    talk = corpus.speech(data / "speech/validation")
    talk += corpus.speech(data / "more_speech/validation/librispeech")
    chunks = (chunk for each in talk for chunk in each.chunks())
    return with_rule(own, said, more, heard(model, chunks, sleep=True)[0])


if __name__ == "__main__":
    place, data, phrases = map(Path, sys.argv[1:])
    keras.utils.set_random_seed(0)
    model = folder.load(place)
    folder.save(replace(model, embedding=fitted(model, data, phrases)), place)
