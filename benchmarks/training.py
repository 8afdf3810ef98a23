"""Seconds of audio that training takes in per second of one core, for a recipe on a data set."""

import argparse
import tempfile
import time
from pathlib import Path

import keras

from gru_kws.fixed.settings import Network
from gru_kws.model.recipe import Recipe
from gru_kws.model.training_settings import Training
from gru_kws.training import run
from gru_kws.training.corpus import recordings
from gru_kws.training.corpus.cache import open_cache
from gru_kws.training.fitting import loop, start, streaming
from gru_kws.training.fitting.learner import Learner, use_one_thread
from gru_kws.training.fitting.losses import Task
from gru_kws.training.fitting.native_gru import NativeGRU
from gru_kws.training.job import Folders
from gru_kws.training.planning.one_network import plan
from gru_kws.training.synthesis.speech import Synthesized

WORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder laid out as `download` leaves it")
    data = parser.parse_args().data
    use_one_thread()
    settings = Training(steps=100)
    recipe = Recipe(words=WORDS, network=Network(phonemes=True), training=settings)
    job = plan(recipe, Folders(data / "speech_commands", [data / "speech"], [data / "noise"]))
    audio_seconds = settings.steps * settings.batch * settings.scene_seconds
    with open_cache(recipe.front_end) as cache, tempfile.TemporaryDirectory() as folder:
        composer = run.mix(job, recordings.read_training(job, cache), Synthesized(), cache)
        for name, recurrent in ("native layers", NativeGRU), ("Keras's layers", keras.layers.GRU):
            model = streaming.for_training(start.new_network(recipe, WORDS), settings, recurrent)
            learner = Learner(Task(recipe, job.vocabulary), model)
            learner.train_step(composer.batch(settings.batch, "compiles everything"), 0)
            began = time.process_time()
            loop.fit(learner, composer, settings, Path(folder, name), from_scratch=True)
            print(f"{name}: {audio_seconds / (time.process_time() - began):,.0f}")


if __name__ == "__main__":
    main()
