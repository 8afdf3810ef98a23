"""Train the network that decides when the spotter sleeps, and write its weights.

It learns from mixtures of commands and read speech with backgrounds. Give it only training data.
Models that wake on speech depend on these weights, so new ones need a new value of `wake_on`.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

from gru_kws.data import audio, corpus
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.data.levels import FULL_SCALE, amplitude, block_power, loudest_rms
from gru_kws.evaluation.backgrounds import looped, mains_hum, pink_noise, rms
from gru_kws.evaluation.conditions import echoes
from gru_kws.fixed import voice_activity as va
from gru_kws.fixed.network import Ints
from gru_kws.fixed.sleep import vowel_band

Floats = NDArray[np.float32]
Random = np.random.Generator

HOPS = 500
SAMPLES = HOPS * va.HOP
ONE = 1 << va.VALUE_BITS
WARM_UP_HOPS = 25
ROOM_SOUNDS = ("rain", "clock", "fire")
"""ESC-10's sounds that go on for hours in a home."""
VOICES = ("baby", "dog", "rooster", "person", "chainsaw")
"""Its sounds that three bands cannot tell from speech. Like music, they should keep it awake."""


@dataclass(frozen=True)
class Ambience:
    recordings: Sequence[Floats]
    share: float
    awake_cost: float  # of a hop, against a hop at the start of a word that is missed
    asleep_cost: float = 0
    hums: bool = False


def read(recordings: Sequence[corpus.Recording]) -> list[Floats]:
    """The first half minute of each, without the zeros that pad it."""
    firsts = (next(audio.rechunk(each.chunks(), 30 * SAMPLE_RATE)) for each in recordings)
    sounds = (np.trim_zeros(first).astype(np.float32) for first in firsts)
    return [sound - sound.mean() for sound in sounds if len(sound) > va.HOP and sound.std() > 0]


def one_of(sounds: Sequence[Floats], rng: Random) -> Floats:
    return sounds[int(rng.integers(len(sounds)))]


def resampled(sound: Floats, factor: float) -> Floats:
    places = np.arange(0, len(sound) - 1, factor)
    return np.asarray(np.interp(places, np.arange(len(sound)), sound), np.float32)


def equalized(sound: Floats, spread_db: float, rng: Random) -> Floats:
    size = fft.next_fast_len(len(sound), real=True)
    octaves = np.log2(np.maximum(fft.rfftfreq(size, 1 / SAMPLE_RATE), 62.5) / 62.5)
    gains = amplitude(1) ** np.cumsum(rng.normal(0, spread_db, 8))
    response = np.interp(octaves, np.arange(8), gains).astype(np.float32)
    return np.asarray(fft.irfft(fft.rfft(sound, size) * response, size)[: len(sound)])


def whispered(sound: Floats, rng: Random) -> Floats:
    """Noise in the sound's spectral envelope, with little of it where the pitch was."""
    hertz, _, spectra = signal.stft(sound, SAMPLE_RATE, nperseg=400)
    cepstra = fft.dct(np.log(np.abs(spectra) + 1e-3), axis=0)
    cepstra[24:] = 0
    high_pass = np.minimum(hertz / rng.uniform(50, 800), 1)[:, None] ** 2
    envelope = np.exp(fft.idct(cepstra, axis=0)) * high_pass
    breath = signal.istft(envelope * np.exp(2j * np.pi * rng.random(spectra.shape)), nperseg=400)
    return np.asarray(breath[1][: len(sound)], np.float32)


def utterance(speech: Sequence[Floats], rng: Random) -> Floats:
    sound = one_of(speech, rng)[: 3 * SAMPLE_RATE]
    if rng.random() < 0.4:
        sound = resampled(sound, 2 ** rng.uniform(-0.4, 0.6))
    if rng.random() < 0.15:
        sound = whispered(sound, rng)
    if rng.random() < 0.25:
        tail = echoes(rng.uniform(0.2, 0.9), SAMPLE_RATE // 2, rng)
        response = np.append(rng.uniform(0.3, 2), tail)
        sound = signal.fftconvolve(sound, response.astype(np.float32))[: len(sound)]
    return equalized(sound, 2, rng)


def ticking(impacts: Sequence[Floats], rng: Random) -> Floats:
    """Five seconds of a made-up clock, since ESC-10 has few: two impacts in turn, which ring."""
    decay = np.exp(-np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE / 2 ** rng.uniform(-7.5, -3.3))
    impact = one_of(impacts, rng)
    impact = impact[max(int(np.abs(impact).argmax()) - 32, 0) :]
    tick = (looped(impact, 0, len(decay)) * decay).astype(np.float32)
    beats = [equalized(tick, 5, rng), equalized(tick, 5, rng)]
    period = round(SAMPLE_RATE * 2 ** rng.uniform(-2.4, 0.1))
    sound = np.zeros(6 * SAMPLE_RATE, np.float32)
    for count, at in enumerate(range(0, 5 * SAMPLE_RATE, period)):
        beat = beats[count % 2]
        sound[at : at + len(beat)] += beat / rms(beat) * amplitude(rng.normal(0, 1.5))
    hiss = equalized(rng.standard_normal(len(sound), np.float32), 5, rng)
    sound += hiss / rms(hiss) * rms(sound) * amplitude(rng.uniform(-40, -5))
    return sound[: 5 * SAMPLE_RATE]


def levels(sound: Floats) -> Ints:
    differences = np.diff(audio.to_pcm(sound).astype(np.int64), prepend=0).clip(-32767, 32767)
    return va.levels(differences, np.append(0, vowel_band(differences)[0]))


def scene(speech: Sequence[Floats], kind: Ambience, rng: Random) -> tuple[Ints, Floats, Floats]:
    """The levels of a mixture, and for each hop the cost of being asleep and of being awake."""
    pieces: list[Floats] = []
    while sum(map(len, pieces)) < SAMPLES:
        sound = one_of(kind.recordings, rng)
        sound = looped(sound, int(rng.integers(len(sound))), min(len(sound), 5 * SAMPLE_RATE))
        sound = equalized(resampled(sound, 2 ** rng.uniform(-0.4, 0.4)), 3, rng)
        pieces.append(sound / rms(sound))
    level = FULL_SCALE * amplitude(rng.uniform(-95, -25))
    noise = np.concatenate(pieces)[:SAMPLES] * level
    if kind.hums:
        hertz = int(rng.choice([50, 50, 60, 100, 120, int(rng.integers(30, 900))]))
        hum = equalized(looped(mains_hum(hertz), int(rng.integers(SAMPLE_RATE)), SAMPLES), 5, rng)
        noise = noise * amplitude(rng.uniform(-70, -5)) + hum * level / rms(hum)
    noise += rng.standard_normal(SAMPLES, np.float32) * level * amplitude(rng.uniform(-70, -15))
    noise *= rng.random() < 0.95

    voice, missed = np.zeros(SAMPLES, np.float32), np.zeros(HOPS, np.float32)
    woken, hop = np.full(HOPS, kind.awake_cost, np.float32), int(rng.integers(WARM_UP_HOPS, 250))
    while len(sound := utterance(speech, rng)) < SAMPLES - hop * va.HOP - va.HOP:
        sound *= level * amplitude(rng.triangular(0, 5, 40)) / (loudest_rms(sound) or 1)
        at = hop * va.HOP + int(rng.integers(va.HOP))
        voice[at : at + len(sound)] = sound
        power = block_power(voice[hop * va.HOP : at + len(sound)])
        # A clip's own background is neither speech nor a reason to sleep.
        spoken = power > max(power.max() * amplitude(-25) ** 2, 4 * np.quantile(power, 0.2))
        missed[hop : hop + len(power)] = spoken
        woken[hop : hop + len(power) + 5] = 0
        hop += len(power) + int(rng.integers(20, 250))
    # Speech that the background hides cannot be asked for, and its start matters most.
    missed *= (levels(voice) - levels(noise)).max(axis=(1, 2)) > 0
    missed *= np.where(np.convolve(missed, np.ones(15))[:HOPS] <= 6, 1, 0.2)
    missed += kind.asleep_cost * noise.any()
    woken[:WARM_UP_HOPS] = missed[:WARM_UP_HOPS] = 0
    return levels(voice + noise), missed, woken


def dataset(
    speech: Sequence[Floats], kinds: Sequence[Ambience], scenes: int, rng: Random
) -> tuple[Floats, Floats]:
    """The inputs, and the two costs. Both are [scene, hop, ...]."""
    chosen = rng.choice(len(kinds), scenes, p=[kind.share for kind in kinds])
    mixed = [scene(speech, kinds[kind], rng) for kind in chosen]
    all_levels, missed, woken = (np.stack(part, axis=1) for part in zip(*mixed, strict=True))
    background = va.NoiseFloor(all_levels[0])
    values = np.array([background.inputs(hop_levels) for hop_levels in all_levels], np.float32)
    return values.swapaxes(0, 1) / np.float32(ONE), np.stack([missed.T, woken.T], axis=2)


def backgrounds(esc10: Path, household: Path, music: Path, rng: Random) -> list[Ambience]:
    sounds, impacts = corpus.noise(esc10), read(corpus.noise(household))

    def named(*starts: str) -> list[Floats]:
        return read([each for each in sounds if Path(each.name).name.startswith(starts)])

    return [
        Ambience(named(*ROOM_SOUNDS), 0.35, 0.3),
        Ambience([*named("sea", "helicopter"), *[pink_noise()] * 48], 0.13, 0.3),
        Ambience([pink_noise()], 0.06, 0.3, hums=True),
        Ambience([ticking(impacts, rng) for _ in range(400)], 0.14, 0.3),
        Ambience(impacts, 0.1, 0.03),
        Ambience(named(*VOICES), 0.1, 0, 0.04),
        Ambience(read(corpus.noise(music)), 0.12, 0, 0.04),
    ]


def write(weights: va.Weights, out: Path) -> None:
    lines, bias = ",\n".join(f"  {row}" for row in weights.rows.tolist()), weights.bias.tolist()
    out.write_text(f'{{"rows": [\n{lines}\n], "bias": {json.dumps(bias)}}}\n', "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "clips", "speech", "esc10", "household", "music", "out":
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--scenes", type=int, default=4000, help="of 10 s each")
    parser.add_argument("--steps", type=int, default=10_000)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    clips = corpus.only(corpus.clips(args.clips), "train")[::4]
    speech = read([*clips, *corpus.speech(args.speech)[::4]])
    kinds = backgrounds(args.esc10, args.household, args.music, rng)
    inputs, costs = dataset(speech, kinds, args.scenes, rng)

    from gru_kws.training.fitting import voice_activity  # the mixing above needs no TensorFlow

    write(voice_activity.quantized(voice_activity.fit(inputs, costs, args.steps, rng)), args.out)


if __name__ == "__main__":
    main()
