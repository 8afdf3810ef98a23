"""Runs that share the cache of spectrograms."""

import multiprocessing
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from gru_kws.fixed.settings import FrontEnd
from gru_kws.training.corpus.cache import Source, open_cache
from gru_kws.training.corpus.segments import Segment

FRONT_END, FRAMES = FrontEnd(), 500


def source(version, name="take", meanwhile=lambda: None):
    """Every code of its spectrogram is its version. Version 0 has no spectrogram."""

    def analyse():
        if version:
            yield Segment(FRAMES, 1, 1, ()), np.full((FRAMES, FRONT_END.bands), version, np.uint8)
        meanwhile()

    return Source(name, version, analyse)


def segments(cache, *sources):
    return [segment for each in cache.contents(sources, "") for segment in each.segments]


def versions(cache, found):
    return [int(np.unique(cache.read(each, 0, FRAMES)).item()) for each in found]


def run(*sources):
    with open_cache(FRONT_END) as cache:
        found = segments(cache, *sources)
        assert versions(cache, found) == [each.version for each in sources if each.version]
        return found


def rows(folder):
    with closing(sqlite3.connect(folder / "spectrograms.sqlite")) as database:
        return database.execute("SELECT count(*) FROM spectrograms").fetchone()[0]


@pytest.mark.parametrize("changed", [0, 2])
def test_a_run_keeps_its_audio_when_another_changes_the_source(changed):
    with open_cache(FRONT_END) as cache:
        found = segments(cache, source(1))
        run(source(changed))
        run(source(3, "another take"))
        assert versions(cache, found) == [1]


def test_two_runs_that_analyse_a_source_at_once_agree_with_every_later_run(own_cache):
    quicker = []
    slower = run(source(1, meanwhile=lambda: quicker.extend(run(source(1)))))
    assert slower == quicker == run(source(1))
    assert rows(own_cache) == 1


def test_replaced_and_unfinished_sources_give_their_room_back(own_cache):
    def interrupt():
        raise InterruptedError

    kept, sizes = run(source(99, "kept")), []
    for version in range(1, 9):
        run(source(version))
        with pytest.raises(InterruptedError):
            run(source(version, "unfinished", interrupt))
        sizes.append((own_cache / "spectrograms.sqlite").stat().st_size)
    assert run(source(99, "kept")) == kept
    assert rows(own_cache) == 2
    assert max(sizes) == max(sizes[:2])


def runs_in_turn(first, start):
    start.wait()
    for turn in range(10):
        run(*(source(1 + (first + turn + name) % 3, name) for name in range(4)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_processes_that_start_together_and_disagree_all_read_their_own_audio():
    context = multiprocessing.get_context("fork")
    start = context.Barrier(3)
    processes = [context.Process(target=runs_in_turn, args=(n, start)) for n in range(3)]
    for each in processes:
        each.start()
    for each in processes:
        each.join()
    assert [each.exitcode for each in processes] == [0, 0, 0]
