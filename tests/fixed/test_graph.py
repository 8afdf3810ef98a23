import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammars import Sentence, random_recipe, sentences_of
from gru_kws.errors import KwsError
from gru_kws.fixed import graph


def walked(made, labels, node=0, sounds=(), codes=(0, 0, 0)):
    """Every sentence from a node on."""
    if row := made.node_endings[node]:
        label, *addends = made.endings[row].tolist()
        yield Sentence(sounds, (labels[label], tuple(map(sum, zip(codes, addends, strict=True)))))
    for target, *outputs, end in made.arcs[made.first_arcs[node] : made.first_arcs[node + 1]]:
        assert target > node
        _, place, addend = made.word_ends[end].tolist()
        added = tuple(code + addend * (i == place) for i, code in enumerate(codes))
        yield from walked(made, labels, target, (*sounds, frozenset(map(int, outputs))), added)


@given(st.integers(0, 10**6))
def test_the_graph_has_each_sentence_of_its_grammar_once_and_no_other(seed):
    recipe = random_recipe(seed)
    found = list(walked(graph.of_settings(recipe), recipe.labels))
    assert set(found) == set(sentences_of(recipe))
    assert len(found) == len(set(found))


@given(st.integers(0, 10**6))
def test_no_two_nodes_have_the_same_future(seed):
    made = graph.of_settings(random_recipe(seed))
    nodes = zip(made.node_endings, made.first_arcs, made.first_arcs[1:], strict=False)
    futures = {(ending, made.arcs[first:end].tobytes()) for ending, first, end in nodes}
    assert len(futures) == len(made.node_endings)


def test_phrases_share_the_nodes_of_their_common_start():
    made = graph.of_phrases({"a": ["L AY T S AA N"], "b": ["L AY T S AO F"]})
    assert len(made.node_endings) == 1 + 4 + 2 + 2


@pytest.mark.parametrize("dawn", ["D AA N", "D AA/AO N", "D | AA N"])
def test_phrases_that_can_sound_the_same_are_refused_by_name(dawn):
    with pytest.raises(KwsError, match="'dawn' and 'don' sound the same"):
        graph.of_phrases({"dawn": [dawn], "don": ["D AA N"]})
