import numpy as np
import pytest

from gru_kws.cost import profile
from gru_kws.model.folder import load, phoneme_base
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.phrases import lexicon
from models import ROOT, random_model
from typed_models import household, long_phrases, on_base, small_wake_phrase, two_networks


@pytest.mark.slow
def test_30_phrases_take_under_15000_cycles_and_3_kb_more_than_ten_words():
    words = random_model((128,), tuple("abcdefghij"), recipe=Recipe(network={"phonemes": True}))
    texts = household()
    said = {text: lexicon.pronunciations(text) for text in texts}
    recipe = words.recipe.model_copy(update={"pronunciations": said})
    phrases = Model.create(recipe, texts, words.floating, words.tflite, trained_words=words.words)
    before, after = profile.of_model(words), profile.of_model(phrases)
    assert len(texts) == 30
    assert 0 < after.cycles - before.cycles <= 15_000
    assert 0 < after.ram - before.ram <= 3 * 1024


@pytest.mark.slow
def test_the_search_of_the_coffee_grammar_takes_30000_cycles_4_kb_of_ram_and_16_kb_of_flash():
    """Beside the same network without a search. Its cycles include the phonemes' outputs."""
    coffee = on_base(files=[ROOT / "benchmarks/coffee.yaml"])
    base = load(phoneme_base())
    before, after = profile.of_model(base), profile.of_model(coffee)
    # The weights of those outputs belong to the network, and take a byte each or more.
    weights = [np.count_nonzero(model.network.head.weights) for model in (base, coffee)]
    assert 0 < after.most_cycles - before.cycles <= 30_000
    assert 0 < after.ram - before.ram <= 4 * 1024
    assert 0 < after.flash - before.flash - (weights[1] - weights[0]) <= 16 * 1024


@pytest.mark.slow
def test_waiting_before_199_commands_takes_2000_cycles_more_than_the_wake_phrase_alone():
    alone = profile.of_model(small_wake_phrase()).cycles
    assert 0 < profile.of_model(two_networks(long_phrases()[1:])).until_woken.cycles - alone <= 2000
