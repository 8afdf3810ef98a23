"""Align CMUdict's letters with its phonemes, and write the table that letter-to-sound reads.

It also measures the guesses for unknown words, on one word in forty that it holds out.
"""

import re
import time
import zlib
from collections import Counter, defaultdict

import numpy as np

from gru_kws.language import pronunciation
from gru_kws.language.letter_to_sound import BITS, BOUNDARY, LetterToSound

LETTERS = "'abcdefghijklmnopqrstuvwxyz"
PHONEMES = ("", *pronunciation.PHONEMES)
ITERATIONS, RAREST = 5, 4


def align(letters, phonemes, log_probability):
    """Viterbi alignment of words of one length: for each letter, its two phonemes, 0 for none."""
    count, length = phonemes.shape
    rows, padded = np.arange(count), np.pad(phonemes, ((0, 0), (2, 0)))
    last, before = padded[:, 1:], padded[:, :-1]
    score = np.full((count, length + 3), -np.inf)
    score[:, 2] = 0
    steps = []
    for letter in letters.T[:, :, None]:
        ways = np.stack([
            score[:, 2:] + log_probability[letter, 0, 0],
            score[:, 1:-1] + log_probability[letter, 0, last],
            score[:, :-2] + log_probability[letter, before, last],
        ])  # fmt: skip
        steps.append(ways.argmax(0))
        score[:, 2:] = ways.max(0)
    at, pairs = np.full(count, length), []
    for step in reversed(steps):
        taken = step[rows, at]
        pairs.append(np.stack([before[rows, at] * (taken > 1), last[rows, at] * (taken > 0)], -1))
        at -= taken
    return np.concatenate([letters[..., None], np.stack(pairs[::-1], 1)], -1)


def learn(dictionary):
    """The graphones and the aligned text of `dictionary`, by Viterbi training."""
    by_shape = defaultdict(list)
    for word, variants in dictionary.items():
        for said in variants:
            if re.fullmatch("[a-z']+", word) and len(said) <= 2 * len(word):
                numbers = [*map(LETTERS.index, word), *map(PHONEMES.index, said)]
                by_shape[len(word), len(said)].append(numbers)
    groups = [np.hsplit(np.array(rows), [length]) for (length, _), rows in by_shape.items()]
    # Words with as many phonemes as letters mostly align one to one, which gives a start.
    counts = np.full((len(LETTERS), len(PHONEMES), len(PHONEMES)), 1.0)
    counts[:, 0, 0] = 1000
    for letters, phonemes in groups:
        if letters.shape == phonemes.shape:
            np.add.at(counts, (letters, 0, phonemes), 1)
    for _ in range(ITERATIONS):
        log_probability = np.log(counts / counts.sum((1, 2), keepdims=True))
        aligned = [align(*group, log_probability) for group in groups]
        counts = np.full_like(counts, 0.01)
        for group in aligned:
            np.add.at(counts, tuple(group.T), 1)
    names = {
        (a, b, c): " ".join(filter(None, (LETTERS[a], PHONEMES[b], PHONEMES[c])))
        for a, b, c in np.argwhere(counts >= 1).tolist()
    }
    spelled = [
        [names[tuple(g)] for g in word[::-1]] for group in aligned for word in group.tolist()
    ]
    uses = Counter(graphone for word in spelled for graphone in word)
    graphones = ["", *(name for name, n in uses.most_common(2**BITS - 1) if n >= RAREST)]
    number = {name: index for index, name in enumerate(graphones)}
    kept = sorted(word for word in spelled if all(graphone in number for graphone in word))
    text = [each for word in kept for each in (*map(number.get, word), BOUNDARY)]
    return graphones, np.array(text, np.uint16)


def edit_distance(one, other):
    row = list(range(len(other) + 1))
    for i, a in enumerate(one, 1):
        above, row = row, [i]
        for j, b in enumerate(other):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def measure(dictionary):
    held_out = {
        word: variants
        for word, variants in dictionary.items()
        if re.fullmatch("[a-z][a-z']*", word) and zlib.crc32(word.encode()) % 40 == 0
    }
    known = {word: variants for word, variants in dictionary.items() if word not in held_out}
    model = LetterToSound(*learn(known))
    start = time.process_time()
    guesses = {word: pronunciation.guess(word, known, model) for word in held_out}
    seconds = time.process_time() - start
    errors, lengths = np.transpose([
        min((edit_distance(guesses[word], said), len(said)) for said in variants)
        for word, variants in held_out.items()
    ])  # fmt: skip
    print(
        f"{len(held_out)} held-out words: {errors.sum() / lengths.sum():.1%} phoneme errors, "
        f"{np.mean(errors > 0):.1%} word errors, {1000 * seconds / len(held_out):.1f} ms per word"
    )


if __name__ == "__main__":
    graphones, text = learn(pronunciation.dictionary())
    np.savez_compressed(pronunciation.FOLDER / "aligned.npz", graphones=graphones, text=text)
    measure(pronunciation.dictionary())
