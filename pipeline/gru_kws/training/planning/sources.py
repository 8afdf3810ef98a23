"""The recordings of a job: the user's, and public ones of the kinds that the user lacks."""

from collections.abc import Sequence

from gru_kws.data import corpus, selection
from gru_kws.data.public import lacking
from gru_kws.data.selection import Selection
from gru_kws.training.job import Folders


def select(folders: Folders, keywords: Sequence[str]) -> dict[str, Selection]:
    clips = Selection("")
    if folders.clips:
        clips = selection.clips(folders.clips, keywords)
        clips.train += corpus.background(folders.clips)
    return {
        "clips": clips,
        "speech": selection.speech(folders.speech),
        "noise": selection.noise(folders.noise),
        "music": selection.music(folders.music),
        "rooms": selection.rooms(folders.rooms),
    }


def public(folders: Folders) -> dict[str, Selection]:
    """Each kind that the user has not brought."""
    return lacking(vars(folders))
