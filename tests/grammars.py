"""Small random grammars, and their sentences listed one by one."""

from collections import namedtuple

import numpy as np

from gru_kws.fixed.grammar import RIVAL, Arc, Ending, Grammar, Slot, Word
from gru_kws.language.pronunciation import PHONEMES
from gru_kws.model.recipe import Recipe

Sentence = namedtuple("Sentence", "sounds meaning")
"""The outputs that each phoneme allows, and the label with the codes."""


def random_recipe(seed, **decoder):
    """Words share their first phonemes and differ in the last, so no two sentences sound alike."""
    rng, words, arcs = np.random.default_rng(seed), [], []
    last = int(rng.integers(2, 5))
    skips = [(state, int(rng.integers(state + 1, last + 1))) for state in rng.integers(0, last, 4)]
    for source, target in [(state, state + 1) for state in range(last)] + skips:
        own = PHONEMES[20 + len(words)]
        starts = [rng.choice(["AA/AO", "B", "D", "IY"], rng.integers(1, 3)) for _ in range(2)]
        said = tuple({" ".join([*start, own]): 0 for start in starts[: rng.integers(1, 3)]})
        slot = int(rng.choice([0, 0, 1, 1, RIVAL]))
        addend = 1 if slot == RIVAL else int(rng.integers(0, 4))
        arcs.append(Arc(int(source), target, len(words), slot, addend))
        words.append(Word(own, said))
    endings = Ending(last, "long"), Ending(int(rng.integers(1, last)), "short", ((1, 7),))
    grammar = Grammar(tuple(words), tuple(arcs), endings, (Slot("a"), Slot("b")))
    return Recipe(words=("long", "short"), grammar=grammar, decoder=decoder)


def sentences_of(recipe):
    grammar, found, waiting = recipe.grammar, [], [(0, (), (0, 0, 0))]

    def plus(codes, slot, addend):
        place = 0 if slot == RIVAL else 1 + slot
        return tuple(code + addend * (i == place) for i, code in enumerate(codes))

    for state, sounds, codes in waiting:
        for ending in (each for each in grammar.endings if each.state == state):
            total = plus(codes, *ending.fixed[0]) if ending.fixed else codes
            found.append(Sentence(sounds, (ending.label, total)))
        for arc in (each for each in grammar.arcs if each.source == state):
            for said in grammar.words[arc.word].pronunciations:
                choices = (each.split("/") for each in said.split())
                more = tuple(frozenset(1 + PHONEMES.index(p) for p in each) for each in choices)
                waiting.append((arc.target, sounds + more, plus(codes, arc.slot, arc.addend)))
    return found
