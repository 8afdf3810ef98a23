"""Real speakers who say several words several times."""

from collections import defaultdict


def repeated_words(commands):
    """For the speakers of Speech Commands with ten such words, five takes of each word."""
    takes = defaultdict(lambda: defaultdict(list))
    for path in sorted(commands.glob("*/*_nohash_*.wav")):
        takes[path.name.partition("_")[0]][path.parent.name].append(path)
    speakers = (
        {word: paths[:5] for word, paths in own.items() if len(paths) >= 5}
        for _, own in sorted(takes.items())
    )
    return [own for own in speakers if len(own) >= 10]
