"""Seconds of audio that training takes in per second of one core, for a recipe on a data set.

Two gradients are written by hand, the recurrence's and CTC's. This shows what each one saves.
"""

import argparse
import tempfile
import time
from pathlib import Path

import keras
import tensorflow as tf

from gru_kws.fixed.settings import Network
from gru_kws.model.recipe import Recipe
from gru_kws.model.training_settings import Augmentation, Training
from gru_kws.training import run
from gru_kws.training.corpus import recordings
from gru_kws.training.corpus.cache import open_cache
from gru_kws.training.fitting import loop, start, streaming
from gru_kws.training.fitting.learner import Learner, standard_losses, use_one_thread
from gru_kws.training.fitting.losses import Outputs, Scenes, Task, Term
from gru_kws.training.fitting.native_gru import NativeGRU
from gru_kws.training.job import Folders
from gru_kws.training.planning.one_network import plan
from gru_kws.training.synthesis.speech import Synthesized

WORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")


def tensorflows_ctc(outputs: Outputs, scenes: Scenes, task: Task) -> Term:
    """Its native kernel. It cannot keep a phoneme near its word, so this is only for the time."""
    count, steps, _ = outputs.phoneme_logits.shape
    tokens = tf.cast(scenes.tokens[:, 3] - 1, tf.int32)  # its blank is the last output
    labels = tf.RaggedTensor.from_value_rowids(tokens, scenes.tokens[:, 0], count)
    labels = tf.concat([labels, tf.zeros((count, 1), tf.int32)], 1).to_sparse()  # none may be empty
    options = {"time_major": False, "ignore_longer_outputs_than_inputs": True}
    losses = tf.compat.v1.nn.ctc_loss(labels, outputs.phoneme_logits, [steps] * count, **options)
    return Term(tf.reduce_sum(losses))


VARIANTS = {
    "as it is": (NativeGRU, {}),
    "with Keras's recurrence": (keras.layers.GRU, {}),
    "with TensorFlow's CTC": (NativeGRU, {"phoneme": tensorflows_ctc}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder laid out as `download` leaves it")
    data = parser.parse_args().data
    use_one_thread()
    settings = Training(steps=100)
    no_copies = Augmentation(waveform_copies=0)  # they take long to make, and no time to train on
    network = Network(phonemes=True)
    recipe = Recipe(words=WORDS, network=network, training=settings, augmentation=no_copies)
    job = plan(recipe, Folders(data / "speech_commands", [data / "speech"], [data / "noise"]))
    audio_seconds = settings.steps * settings.batch * settings.scene_seconds
    with open_cache(recipe.front_end) as cache, tempfile.TemporaryDirectory() as folder:
        composer = run.mix(job, recordings.read_training(job, cache), Synthesized(), cache)
        for name, (recurrent, losses) in VARIANTS.items():
            model = streaming.for_training(start.new_network(recipe, WORDS), settings, recurrent)
            task = Task(recipe, job.vocabulary)
            learner = Learner(task, model, losses=standard_losses(task, model, None) | losses)
            learner.train_step(composer.batch(settings.batch, "compiles everything"), 0)
            began = time.process_time()
            loop.fit(learner, composer, settings, Path(folder, name), from_scratch=True)
            print(f"{name}: {audio_seconds / (time.process_time() - began):,.0f}")


if __name__ == "__main__":
    main()
