"""Fits what `new --takes` needs to a model's network, and stores it in the model's folder.

Usage: fit_embedding.py MODEL DATA VOICES

Run it again whenever the network changes. The embedding learns from the training data in DATA that
one sound stays the same in noise, in a room and in another voice, and that it differs from the same
speaker's other sounds. The rules for limits and thresholds are then fitted on DATA's validation
speech, and on the takes in VOICES/SPEAKER/WORD: several people who each say twenty or more words,
which are not in that speech, four times or more.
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
from gru_kws.evaluation.template_thresholds import OTHER_WORDS_FIRING, PER_HOUR_AT_LIMIT
from gru_kws.evaluation.trials import shuffled
from gru_kws.fixed import detector, embedding, lesson, matcher
from gru_kws.fixed.embedding import DIMENSIONS, STEP_SAMPLES, Embedding, Frames, Template
from gru_kws.fixed.network import STATE_BITS
from gru_kws.model import folder
from gru_kws.model.model import Model

SENTENCES, SNIPPETS_PER_SENTENCE, CLIPS_PER_WORD = 900, 4, 40
GAP_STEPS = 13
SHARES = {
    "speech in noise": 0.4,
    "speech in loud noise": 0.3,
    "speech with a talker": 0.4,
    "speech in a room": 0.2,
    "speech higher": 0.15,
    "speech lower": 0.15,
    "words in noise": 0.04,
    "words in loud noise": 0.04,
    "words with a talker": 0.04,
    "words by another": 0.04,
}
RUNS, RUN, STRIDE = 24, 32, 2
"""A batch has so many runs of pairs. Those of a run of speech are nearly all by one speaker."""
TEMPERATURE, OTHER_SPEAKERS_WEIGHT = 0.15, 0.3
QUIET_COST, NOISE_SHARE = 6, 0.43
"""A step's noise is this share of what noise has likely added to its cost, beyond a quiet room's.
With more, a speaker's other words fire more often in noise than in quiet."""
TAKES = 3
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


def _mismatch(
    first: keras.KerasTensor, second: keras.KerasTensor, mask: NDArray[np.float32] | float = 0
) -> keras.KerasTensor:
    """The cross-entropy of finding each vector's partner among those in its row."""
    logits = ops.matmul(first, ops.swapaxes(second, 1, 2)) / TEMPERATURE - mask
    return ops.mean(ops.logsumexp(logits, axis=2) - ops.sum(first * second, axis=2) / TEMPERATURE)


def contrastive_loss(_: object, vectors: keras.KerasTensor) -> keras.KerasTensor:
    """Of a batch that holds the first of each pair, and then the second of each.

    Against other speakers alone, a voice would count as much as what it says.
    """
    pair = ops.unstack(ops.reshape(ops.normalize(vectors), (2, RUNS, RUN, DIMENSIONS)))
    neighbours = 100 * (np.eye(RUN, k=1, dtype=np.float32) + np.eye(RUN, k=-1, dtype=np.float32))
    across = _mismatch(*(ops.swapaxes(each, 0, 1) for each in pair))
    return _mismatch(pair[0], pair[1], neighbours) + OTHER_SPEAKERS_WEIGHT * across


def projection(pairs: Pairs, steps: int) -> Embedding:
    """It starts from the directions in which pairs differ least. Its rules are still empty."""
    kinds, shares = list(pairs), np.array([SHARES[kind] for kind in pairs])

    def run(kind: str) -> list[States]:
        count = len(pairs[kind][0])
        if kind.startswith("words"):  # they are in the order of the words, not of the speakers
            at = rng.integers(count, size=RUN)
        else:
            at = rng.integers(count - RUN * STRIDE) + STRIDE * np.arange(RUN)
        return [side[at] for side in pairs[kind]]

    def drawn(runs: int) -> NDArray[np.float32]:
        found = [run(kind) for kind in rng.choice(kinds, runs, p=shares / shares.sum())]
        return np.concatenate(found, axis=1, dtype=np.float32) / np.float32(2**STATE_BITS)

    first, second = drawn(1500)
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
        batch = (np.concatenate(drawn(RUNS)) - mean) @ whitening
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
        np.zeros(len(mean), np.int16),
        np.zeros(1, np.int32),
        np.ones(2, np.float32),
    )


def with_noise(own: Embedding, pairs: Iterable[tuple[States, States]]) -> Embedding:
    """A ridge regression, from the second state of each pair to its cost against the first."""
    clean, noisy = (
        np.concatenate([each[::2] for each in side]) for side in zip(*pairs, strict=True)
    )
    cosines = np.sum(own.frames(clean) / embedding.UNIT**2 * own.frames(noisy), axis=1)
    wanted = NOISE_SHARE * (2**embedding.COST_BITS * (1 - cosines) - QUIET_COST)
    inputs = embedding.operands(noisy).astype(np.float32)
    inputs -= (mean := inputs.mean(axis=0, dtype=np.float64))
    spread = inputs.T @ inputs / len(inputs) + np.eye(len(mean))
    exact = np.linalg.solve(spread, (wanted - wanted.mean()) @ inputs / len(inputs))
    weights = np.rint(exact * 2**embedding.NOISE_BITS).astype(np.int16)
    bias = (wanted.mean() + 0.5) * 2**embedding.NOISE_BITS - mean @ weights
    return replace(own, noise_weights=weights, noise_bias=np.array([bias], np.int32))


def by_another(own: Embedding, takes: list[States], words: list[str]) -> tuple[States, States]:
    """The steps of each take, and those of the next takes of its word that match them."""
    firsts, seconds = [], []
    for at, take in enumerate(takes):
        for other in (each for each in (at - 1, at - 2) if words[each] == words[at]):
            firsts.append(core := cores([take]))
            seconds.append(takes[other][lesson.align(*map(own.frames, (core, takes[other])))[1]])
    return np.concatenate(firsts), np.concatenate(seconds)


@dataclass(frozen=True)
class Streams:
    """Sounds of one length, which are searched side by side: [steps, streams, ...]."""

    frames: Frames
    noises: NDArray[np.int16]

    @classmethod
    def of(cls, own: Embedding, states: States, steps: int) -> "Streams":
        each = states[: len(states) // steps * steps].reshape(-1, steps, states.shape[1])
        return cls(own.frames(each.swapaxes(0, 1)), own.noises(each.swapaxes(0, 1)))

    def costs(self, phrase: Template) -> NDArray[np.int16]:
        """Of the best match that ends at each step."""
        cells = np.full((len(phrase.rows), self.frames.shape[1]), matcher.UNREACHED, np.int16)
        ends = np.empty_like(self.noises)
        for at, discounts in enumerate(matcher.discount(self.noises, phrase.noise)):
            cells = matcher.advance(cells, embedding.costs(phrase.rows, self.frames[at], discounts))
            ends[at] = cells[-1]
        return ends

    def lowest_costs(self, phrase: Template) -> NDArray[np.int16]:
        """That of each stretch, in rising order."""
        stretches = self.costs(phrase).reshape(-1, PEAK_STEPS, self.frames.shape[1])
        return np.sort(stretches.min(axis=1), axis=None)[: 20 * PEAKS]


@dataclass(frozen=True)
class Speaker:
    """The phrase that the first takes of each word teach, and all the later takes."""

    phrases: dict[Path, Template]
    words: list[Path]
    takes: Streams

    @classmethod
    def of(cls, model: Model, own: Embedding, place: Path) -> "Speaker":
        paths = audio.recordings(place)
        played = [creating.played(path) for path in paths]
        steps = max(map(len, played)) // STEP_SAMPLES + 1
        padded = (np.pad(pcm, (0, steps * STEP_SAMPLES - len(pcm))) for pcm in played)
        states, heights = heard(model, [*padded, creating.GAP], sleep=False)
        words, phrases, later = [path.parent for path in paths], {}, []
        for word in dict.fromkeys(words):
            takes = [number for number, each in enumerate(words) if each == word]
            taught = lesson.Lesson(model.recipe.front_end, own)
            for at in (take * steps + step for take in takes[:TAKES] for step in range(steps)):
                taught.step(states[at], int(heights[at]))
            if phrase := taught.template():
                phrases[word] = phrase
            later += takes[TAKES:]
        rest = np.concatenate([states[take * steps :][:steps] for take in later])
        return cls(phrases, [words[take] for take in later], Streams.of(own, rest, steps))

    def other_words(self, own: Embedding, count: int) -> NDArray[np.float64]:
        """With `count` phrases drawn at random, the lowest ratio of each take of another word."""
        words, found = list(self.phrases), []
        costs = [self.takes.costs(phrase).min(axis=0) for phrase in self.phrases.values()]
        limits = [[own.template(phrase.rows).limit] for phrase in self.phrases.values()]
        ratios = np.divide(costs, limits)
        for _ in range(400):
            drawn = rng.choice(len(words), count, replace=False)
            taught = {words[number] for number in drawn}
            found.append(ratios[drawn].min(axis=0)[[word not in taught for word in self.words]])
        return np.concatenate(found)


def with_own_voice(own: Embedding, speakers: list[Speaker]) -> Embedding:
    ratios = [np.concatenate([each.other_words(own, n) for each in speakers]) for n in (1, 10)]
    shares = [np.quantile(each, OTHER_WORDS_FIRING) for each in ratios]
    return replace(own, own_voice=np.array(shares, np.float32))


def centres(frames: Frames) -> Frames:
    """Spherical k-means."""
    found = rng.choice(some := rng.choice(frames, 30_000), embedding.COMMON_SOUNDS, replace=False)
    for _ in range(15):
        nearest = embedding.costs(some, found).argmin(axis=1)
        found = embedding.to_unit(np.array([some[nearest == n].sum(0) for n in range(len(found))]))
    return found


def with_rule(
    own: Embedding, phrases: list[Template], more: list[Template], states: States
) -> Embedding:
    """A regression gives each limit up to a factor, which the phrases' false alarms then set."""
    own, templates = replace(own, common=centres(own.frames(states[::5]))), phrases + more
    speech = Streams.of(own, states, 4 * PEAK_STEPS)
    lowest = np.array([speech.lowest_costs(each) for each in templates])
    lengths = np.array([[len(each.rows)] for each in templates])
    terms = np.array([own.rule_terms(each.rows) for each in templates])
    rule = np.linalg.lstsq(terms / lengths, (lowest[:, :PEAKS] / lengths).mean(axis=1))[0]
    ratios = np.sort((lowest / (terms @ rule)[:, None])[: len(phrases)], axis=None)
    allowed = round(PER_HOUR_AT_LIMIT * len(phrases) * len(states) / STEPS_PER_HOUR)
    steepness = np.log(16) / np.log(ratios[4 * allowed] / ratios[allowed // 4])
    rule = np.rint(rule * ratios[allowed] * 2**embedding.RULE_BITS)
    return replace(own, rule=rule.astype(np.int16), steepness=np.array([steepness], np.float32))


def snippets(data: Path) -> list[Pcm]:
    """Parts of sentences, as long as phrases are. Those of one sentence follow each other."""
    kinds = "speech/train", "more_speech/train/common-voice", "more_speech/train/speechocean762"
    recordings = [each for kind in kinds for each in shuffled(corpus.speech(data / kind))[:600]]
    found = []
    for recording in shuffled(recordings)[:SENTENCES]:
        pcm = recording.pcm()
        start, end = levels.word_span(pcm)
        lengths = (rng.triangular(0.5, 0.5, 1.9, SNIPPETS_PER_SENTENCE) * SAMPLE_RATE).astype(int)
        cuts = start + np.cumsum([0, *lengths])
        found += np.split(pcm, cuts)[1 : max(np.sum(cuts <= end), 2)]
    return found


def fitted(model: Model, data: Path, voices: Path) -> Embedding:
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
    noisy = [pair for kind, pair in pairs.items() if kind.endswith(("noise", "talker"))]
    own = with_noise(projection(pairs, 800), [*noisy, *((each, each) for each in clean.values())])

    groups = [
        word_takes[at : at + 3]
        for at in range(0, len(labels) - 2, 3)
        if labels[at] == labels[at + 2]
    ]
    altered = zip(changed["speech in a room"], changed["speech higher"], speech_takes, strict=True)
    groups = shuffled(groups)[: TEMPLATES // 2] + shuffled([*map(list, altered)])[: TEMPLATES // 2]
    more = [own.template(lesson.mean_rows([*map(own.frames, group)])) for group in groups]
    places = sorted({path.parents[1] for path in audio.recordings(voices)})
    speakers = [Speaker.of(model, own, place) for place in places]
    phrases = [phrase for speaker in speakers for phrase in speaker.phrases.values()]
    talk = corpus.speech(data / "speech/validation")
    talk += corpus.speech(data / "more_speech/validation/librispeech")
    chunks = (chunk for each in talk for chunk in each.chunks())
    own = with_rule(own, phrases, more, heard(model, chunks, sleep=True)[0])
    return with_own_voice(own, speakers)


if __name__ == "__main__":
    place, data, voices = map(Path, sys.argv[1:])
    keras.utils.set_random_seed(0)
    model = folder.load(place)
    folder.save(replace(model, embedding=fitted(model, data, voices)), place)
