"""Why a GRU? Trains one and an LSTM of the same width on one short recipe, and prints a table.

Both run in float, with no sleep. Each has one threshold for all words, set on validation clips.
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

import gru_kws
from gru_kws.data import corpus
from gru_kws.data.audio import Pcm
from gru_kws.engines import Engine, Trace
from gru_kws.evaluation.events import Detections, score_detections
from gru_kws.evaluation.streams import StreamResult, run_clips
from gru_kws.fixed import detector
from gru_kws.fixed.network import LOGIT_BITS
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.model.training_settings import Augmentation, Training
from gru_kws.training import run
from gru_kws.training.corpus import recordings
from gru_kws.training.corpus.cache import open_cache
from gru_kws.training.fitting import loop
from gru_kws.training.fitting.learner import Learner, use_one_thread
from gru_kws.training.fitting.losses import Task
from gru_kws.training.fitting.native_gru import NativeGRU
from gru_kws.training.fitting.network import build
from gru_kws.training.fitting.start import RARE
from gru_kws.training.job import Folders
from gru_kws.training.planning.one_network import plan
from gru_kws.training.synthesis.speech import Synthesized

CELLS: dict[str, dict[str, Any]] = {
    "GRU": {"recurrent": NativeGRU, "reset_after": False},
    "LSTM": {"recurrent": keras.layers.LSTM},
}
BATCH = 32
FALSE_ACCEPT_RATE = 0.03


class KerasEngine(Engine):
    """A model's front end and detector around another network.

    The stream runs as BATCH stretches side by side, which may spoil a clip at each cut.
    """

    def __init__(self, model: Model, network: keras.Model) -> None:
        super().__init__(model)
        self._network = network

    def stream(self, chunks: Iterable[Pcm]) -> Iterator[Trace]:
        x = gru_kws.features(self.model, np.concatenate([*chunks]))
        rows = np.pad(x, [(0, -len(x) % BATCH), (0, 0)]).reshape(BATCH, -1, x.shape[1])
        logits = np.concatenate(self._network.predict_on_batch(rows))
        fixed = np.rint(logits * 2**LOGIT_BITS).clip(-32767, 32767).astype(np.int16)
        scores = detector.scores(fixed, self.model.recipe)
        yield Trace(scores[:0], np.zeros((0, 0), np.int32), scores, np.ones(len(scores), bool), ())


def detections(validation: StreamResult, test: StreamResult) -> Detections:
    """At the threshold with the most hits in validation, of those with few false accepts."""

    def merit(threshold: float) -> tuple[bool, int]:
        found = score_detections(validation.at(threshold))
        accepts = found.false_accept_rate
        return accepts.count <= FALSE_ACCEPT_RATE * accepts.total, found.hit_rate.count

    return score_detections(test.at(max(np.arange(0.1, 1, 0.02).tolist(), key=merit)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder laid out as `download` leaves it")
    parser.add_argument("--steps", type=int, default=1000)
    args = parser.parse_args()
    use_one_thread()
    shipped, settings = gru_kws.load(), Training(steps=args.steps, batch=BATCH)
    table = shipped.recipe.model_dump(include={"words", "front_end", "network", "detector"})
    table["network"]["phonemes"] = False
    recipe = Recipe(**table, training=settings, augmentation=Augmentation(waveform_copies=0))
    job = plan(recipe, Folders(args.data / "speech_commands", noise=[args.data / "noise"]))
    task, units = Task(recipe, job.vocabulary), [recipe.network.units] * recipe.network.layers
    clips = job.data["clips"].validation, corpus.clips(args.data / "speech_commands_test")

    print("| Network | Parameters | Products a step | Hits (95% interval) | False accepts |")
    print("|---|--:|--:|--:|--:|")
    with open_cache(recipe.front_end) as cache, tempfile.TemporaryDirectory() as folder:
        composer = run.mix(job, recordings.read_training(job, cache), Synthesized(), cache)
        for name, cell in CELLS.items():
            keras.utils.set_random_seed(settings.seed)
            model = build(shipped.network.inputs, units, task.words, batch=BATCH, **cell)
            bias = model.get_layer("head").bias
            bias.assign(-RARE * (np.arange(task.words) >= detector.FIRST_WORD))
            loop.fit(Learner(task, model), composer, settings, Path(folder, name), True)

            found = detections(*(run_clips(KerasEngine(shipped, model), some) for some in clips))
            weights = [weight.numpy() for weight in model.trainable_weights]
            low, high = found.hit_rate.interval
            print(
                f"| {name} {len(units)}x{units[0]} | {sum(each.size for each in weights):,} "
                f"| {sum(each.size for each in weights if each.ndim == 2):,} "
                f"| {found.hit_rate.value:.1%} ({low:.1%} to {high:.1%}) "
                f"| {found.false_accept_rate.value:.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
