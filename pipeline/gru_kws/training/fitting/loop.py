"""The training loop, with hard-negative mining and checkpoints."""

import json
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from threadpoolctl import threadpool_limits

from gru_kws.errors import KwsError
from gru_kws.files import atomic
from gru_kws.model.floating import Floats
from gru_kws.model.training_settings import Training
from gru_kws.progress import progress
from gru_kws.training.augmentation.sampling import Span
from gru_kws.training.augmentation.scenes import Composer
from gru_kws.training.augmentation.targets import Targets
from gru_kws.training.fitting.learner import Learner

ROUND = 50
"""Training steps between checkpoints. A round depends only on the seed and the last checkpoint."""
_GENTLE = 0.12
"""From scratch, backgrounds grow to their full level in this share of the training steps. Until
then everything is hard, and nothing is mined."""
_HARD_SCORE, _HARD_NEGATIVES = 0.05, 4000


def _hard_negatives(targets: Targets, scores: Floats) -> Iterator[Span]:
    """Single words are not mined: the hardest of them are mislabelled, or as good as keywords."""
    for scene, network_steps, placed in targets.negatives:
        worst = network_steps.start + int(scores[scene, network_steps].argmax())
        if scores[scene, worst] > _HARD_SCORE:
            yield placed.around(worst / targets.step_rate)


def _save(path: Path, step: int, learner: Learner, hard: deque[Span]) -> None:
    spans = json.dumps([(span.segment.key, *span[1:]) for span in hard])
    with atomic(path) as partial:
        partial.write_bytes(save(learner.checkpoint(), {"step": str(step), "hard": spans}))


def _restore(path: Path, learner: Learner, composer: Composer, hard: deque[Span]) -> int:
    """The training step to go on from. It is the first if the checkpoint is missing or unfit."""
    with suppress(FileNotFoundError, SafetensorError), safe_open(path, "numpy") as file:
        if set(file.keys()) != learner.checkpoint().keys():
            return 0
        learner.restore({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        segments, notes = composer.sampler.corpus.segments(), file.metadata()
        hard += (Span(segments[key], *rest) for key, *rest in json.loads(notes["hard"]))
        print(f"Resuming at step {notes['step']}", file=sys.stderr)
        return int(notes["step"])
    return 0


def fit(
    learner: Learner, composer: Composer, settings: Training, checkpoint: Path, from_scratch: bool
) -> None:
    """Train to the recipe's last training step, from `checkpoint` if it exists."""
    hard: deque[Span] = deque(maxlen=_HARD_NEGATIVES)
    done = _restore(checkpoint, learner, composer, hard)
    bar = progress(range(settings.steps), "Training", initial=done, unit="step")
    # One thread mixes and one learns. Threads that shared each product would wait for each other
    # whenever another program took a core.
    with bar, ThreadPoolExecutor(1) as mixer, threadpool_limits(1):
        for first in range(done, settings.steps, ROUND):
            steps = range(first, min(first + ROUND, settings.steps))
            severity = min(first / (_GENTLE * settings.steps), 1) if from_scratch else 1
            composer.sampler.replay(list(hard))
            batches = mixer.map(
                lambda step, severity=severity: composer.batch(
                    settings.batch, f"{settings.seed} {step}", severity
                ),
                steps,
            )
            losses = []
            for step, batch in zip(steps, batches, strict=True):
                values, scores = learner.train_step(batch, step)
                losses.append(list(values.values()))
                hard += _hard_negatives(batch.targets, scores) if severity == 1 else ()
                bar.update()
            if not np.isfinite(losses).all():
                raise KwsError("training diverged: lower training.learning_rate in the recipe")
            bar.set_postfix(dict(zip(values, np.mean(losses, axis=0), strict=True)), refresh=False)
            learner.prune(steps.stop / settings.steps)
            _save(checkpoint, steps.stop, learner, hard)
