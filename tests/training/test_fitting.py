"""The training loop: checkpoints, mining, pruning and distillation."""

import numpy as np
import pytest
from scipy.special import softmax

from gru_kws.fixed.blocks import kept_blocks
from gru_kws.training.corpus.cache import open_cache
from tones import RECIPE, composer

pytestmark = pytest.mark.slow


def with_training(**settings):
    return RECIPE.model_copy(update={"training": RECIPE.training.model_copy(update=settings)})


@pytest.fixture
def trained(tmp_path):
    from gru_kws.training.fitting import loop, start, streaming
    from gru_kws.training.fitting.distillation import Teacher
    from gru_kws.training.fitting.learner import Learner, standard_losses
    from gru_kws.training.fitting.losses import Task

    def run(recipe=RECIPE, name="run", first=None, teacher=None, stop=None, losses=None):
        scenes = composer(cache, recipe)
        teacher = teacher and Teacher(teacher, recipe.words, recipe.training)
        network = first or start.new_network(recipe, recipe.words)
        model = streaming.for_training(network, recipe.training)
        task = Task(recipe, scenes.sampler.vocabulary)
        every = standard_losses(task, model, teacher) | (losses or {})
        learner = Learner(task, model, teacher, losses=every)
        learn, run.steps, run.scenes = learner.train_step, [], scenes

        def counting(batch, step):
            if step == stop:
                raise KeyboardInterrupt
            run.steps.append(step)
            return learn(batch, step)

        learner.train_step = counting
        loop.fit(learner, scenes, recipe.training, tmp_path / name, from_scratch=not first)
        return learner.network

    with open_cache(RECIPE.front_end) as cache:
        yield run


def test_a_resumed_run_ends_with_the_same_weights_and_a_damaged_checkpoint_is_ignored(
    trained, tmp_path
):
    (tmp_path / "whole").touch()  # as a full disk leaves it
    whole = trained(name="whole").tensors()
    assert trained.steps[0] == 0
    with pytest.raises(KeyboardInterrupt):
        trained(name="cut", stop=110)
    resumed = trained(name="cut").tensors()
    assert trained.steps[0] == 100
    for name, weights in whole.items():
        np.testing.assert_allclose(resumed[name], weights, atol=1e-4)


def test_pruning_empties_whole_blocks_and_fine_tuning_keeps_them_empty(trained):
    def blocks(network):
        matrices = network.layers[1].kernel, *(layer.recurrent for layer in network.layers)
        return np.concatenate([kept_blocks(matrix.T) for matrix in matrices])

    pruned = trained(with_training(density=0.5))
    assert blocks(pruned).mean() == pytest.approx(0.5, abs=0.01)
    assert pruned.layers[0].kernel.all()
    tuned = trained(with_training(steps=20), "tuned", first=pruned)
    assert np.array_equal(blocks(tuned), blocks(pruned))
    assert not np.array_equal(tuned.head_kernel, pruned.head_kernel)


def test_distillation_alone_pulls_a_network_to_its_teacher(trained):
    from gru_kws.training.fitting import start

    teacher = start.new_network(with_training(seed=2), RECIPE.words)
    teacher.head_bias[:4] = 0, 0, 3, 0
    unlabelled = with_training(miss_weight=0.0, false_alarm_weight=0.0, learning_rate=0.03)
    learned = trained(unlabelled, teacher=teacher)
    x = trained.scenes.batch(4, "new").features.swapaxes(0, 1)
    got, wanted = (softmax(each.run(x)[0][..., :4], axis=2) for each in (learned, teacher))
    assert wanted[..., 2].mean() > 0.6
    assert np.abs(got - wanted).mean() < 0.05


def test_a_made_up_loss_trains_with_no_gradient_code(trained):
    import tensorflow as tf

    from gru_kws.training.fitting.losses import Term

    def first_unit_stays_at_a_half(outputs, scenes, task):
        return Term(50 * tf.reduce_sum(tf.square(outputs.states[..., 0] - 0.5)))

    networks = trained(losses={"made_up": first_unit_stays_at_a_half}), trained(name="without")
    x = trained.scenes.batch(4, "new").features.swapaxes(0, 1)
    taught, free = (np.abs(n.split(n.run(x)[1])[-1][..., 0] - 0.5).mean() for n in networks)
    assert taught < free / 4
