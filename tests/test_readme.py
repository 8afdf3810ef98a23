"""The README's figures are those that the shipped models store, or that they cost in QEMU."""

from pathlib import Path
from statistics import mean

import pytest

from gru_kws.cost import profile
from gru_kws.evaluation import sounds
from gru_kws.model.folder import load

README = (Path(__file__).parents[1] / "README.md").read_text()
MODELS = Path(__file__).parents[1] / "models"
TEN_WORDS = "large", "default", "small"


def row(name, cells):
    return f"| {name} | {' | '.join(cells)} |"


def measured(model, name):
    return load(MODELS / model).metrics["measured"][name]


def wake_rows():
    for name, stored in {
        "`train --from small`": ("small", "wake phrases"),
        "`train`": ("phonemes", "wake phrases, train"),
        "`new`": ("phonemes", "wake phrases"),
    }.items():
        phrases = measured(*stored).values()
        hits = ["Clean", "noise 10 dB SNR", "talker 15 dB SNR", "run-on talk"]
        alarms = ["False alarms per hour", "In everyday sounds"]
        columns = {key: [each[key] for each in phrases] for key in hits + alarms}
        cells = [f"{mean(columns[key]):.0f}% ({min(columns[key]):.0f})" for key in hits]
        cells += [f"{mean(columns[key]):.1f} ({max(columns[key]):.1f})" for key in alarms]
        yield row(name, cells)


def sentence_rows():
    for name, (model, made_by) in {
        "`train --from large`": ("large", "train"),
        "`new --from large`": ("large", "new"),
        "`new`": ("phonemes", "new"),
    }.items():
        found = measured(model, f"coffee orders, {made_by}")
        shown = ["kitchen 24 dB", "kitchen 6 dB", "kitchen, mean", "talker 15 dB"]
        yield row(name, [f"{found[c]['right']:.0%}, {found[c]['wrong']:.1%}" for c in shown])


def word_rows():
    tests = [measured(model, "test") for model in TEN_WORDS]
    alarms = [measured(m, "everyday sounds")["false_alarms_per_hour_by_sound"] for m in TEN_WORDS]
    yield row(
        "Heard; heard as another word",
        [f"{t['hit_rate']:.0%}; {t['wrong_rate']:.1%}" for t in tests],
    )
    conditions = {"a talker 15 dB quieter": "talker 15", "household noise at 10 dB SNR": "noise 10"}
    for name, key in conditions.items():
        rates = [each["hit_rate_by_condition"][f"{key} dB SNR"] for each in tests]
        yield row(f"Heard with {name}", [f"{rate:.0%}" for rate in rates])
    for name, key in {
        "False alarms per hour of read English": "false_alarms_per_hour",
        "Further events per hour there, where the reader said the word": "in_sentence_per_hour",
    }.items():
        yield row(name, [f"{each[key]:.1f}" for each in tests])
    kinds = "noise: household", "music", "noise: laughs-and-sighs"
    cells = ["; ".join(f"{each[kind]:.0f}" for kind in kinds) for each in alarms]
    yield row("False alarms per hour of household sounds; music; laughs and sighs", cells)


def cost_rows():
    costs = [profile.of_model(load(model)) for model in TEN_WORDS]
    cycles = [f"{cost.per_second.cycles / 1e6:.1f}" for cost in costs]
    yield row("Million modelled Cortex-M4 cycles per second of speech", cycles)
    memory = [f"{cost.flash / 1024:.0f} KB; {cost.ram / 1024:.1f} KB" for cost in costs]
    yield row("Flash; RAM with the stack", memory)


@pytest.mark.slow
def test_each_row_of_figures_is_a_measured_one():
    section = README.partition("\n## Figures\n")[2].partition("\n## ")[0]
    tables = [block.splitlines()[2:] for block in section.split("\n\n") if block.startswith("|")]
    assert tables == [[*wake_rows()], [*sentence_rows()], [*cost_rows(), *word_rows()]]


@pytest.mark.parametrize("model", TEN_WORDS)
def test_the_stored_figures_are_of_the_model_as_it_is_shipped(model):
    assert measured(model, "test")["model"] == load(model).id


@pytest.mark.parametrize("model", TEN_WORDS)
def test_a_shipped_model_keeps_its_budgets_on_test_data(model):
    budget, test = load(model).recipe.budget, measured(model, "test")
    assert test["accuracy"] >= budget.accuracy
    assert test["false_alarms_per_hour"] <= budget.false_alarms_per_hour


@pytest.mark.parametrize("name", [*TEN_WORDS, "phonemes"])
def test_a_shipped_model_keeps_its_budgets_on_everyday_test_sounds(name):
    model, found = load(MODELS / name), measured(name, "everyday sounds")
    assert found["model"] == model.id
    for kind, rate in found["false_alarms_per_hour_by_sound"].items():
        assert rate <= getattr(model.recipe.budget, sounds.budget_key(kind)), kind
