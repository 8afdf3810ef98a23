"""`gru-kws import`, on files that the real Keras 2 and Keras 3 wrote."""

import io
import json
import subprocess
import zipfile
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gru_kws.codegen import library
from gru_kws.cost import profile
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.importing import inference, keras_model, quantize
from gru_kws.model import folder
from gru_kws.model.floating import DenseWeights, FloatNetwork, GruWeights
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from models import quantized, random_feature_model, random_floating

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*(mask|HDF5)"),
]

X = np.random.default_rng(0).normal(size=(16, 6, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def keras():
    import keras

    return keras


@pytest.fixture(scope="module")
def keras2(keras):
    import tf_keras

    return tf_keras


@pytest.fixture(autouse=True)
def seeded(keras, keras2):
    """A test's weights must not depend on which tests its worker ran before."""
    keras.utils.set_random_seed(0)
    keras2.utils.set_random_seed(0)


def stack(keras, *layers):
    return keras.Sequential([keras.Input(X.shape[1:]), *layers])


def functional(keras, shape, *layers):
    x = start = keras.Input(shape)
    for layer in layers:
        x = layer(x)
    return keras.Model(start, x)


def saved(model, tmp_path, suffix=".keras"):
    model.save(tmp_path / f"model{suffix}")
    return tmp_path / f"model{suffix}"


def stirred(model):
    """Keras starts biases at zero and statistics at one, which would hide a mistake."""
    generator = np.random.default_rng(1)
    model.set_weights([w + generator.uniform(0, 0.3, w.shape) for w in model.get_weights()])
    return model


def imported_from(path, data):
    source = keras_model.read(path)
    return quantize.import_model(source, data.reshape(*data.shape[:2], -1), Recipe())


def predicted(model, values, on="reference"):
    return inference.predict(open_engine(on, model), values)


def in_float(path, values):
    """The outputs at every step, from the reader and the rescaling alone."""
    values = values.reshape(*values.shape[:2], -1)
    floating, scaling, _ = quantize.rescale(keras_model.read(path), values)
    return scaling.outputs(256 * floating.run(scaling.float_inputs(values))[0])


def run_c(model, program, data, tmp_path):
    for name, text in library.sources(model).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "main.c").write_text('#include <stdio.h>\n#include "kws_network.h"\n' + program)
    flags = "-Wall -Wconversion -Werror -fsanitize=address,undefined,float-cast-overflow"
    command = ["gcc", *flags.split(), "-fno-sanitize-recover", *tmp_path.glob("*.c")]
    subprocess.run(command, cwd=tmp_path, check=True)
    return subprocess.check_output([tmp_path / "a.out"], input=data.tobytes())


@pytest.fixture(scope="module")
def archive(keras, tmp_path_factory):
    model = stack(keras, keras.layers.GRU(5), keras.layers.Dense(3))
    return saved(stirred(model), tmp_path_factory.mktemp("archive"))


def test_digits_lose_under_half_a_point_and_run_bit_exact_in_qemu(keras, cli, tmp_path):
    from sklearn.datasets import load_digits

    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = digits.images[order], digits.target[order]
    layers = keras.layers.GRU(32), keras.layers.Dense(10, activation="softmax")
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(images[:1200], labels[:1200], batch_size=60, epochs=15, verbose=0)
    np.save(tmp_path / "data.npy", images[:1200])
    out = tmp_path / "digits"

    arguments = "--calibration", tmp_path / "data.npy", "--out", out, "--json"
    done = cli("import", saved(model, tmp_path), *arguments)
    assert done.status == 0 and json.loads(done.out)["same_top_output"] > 0.995
    imported = folder.load(out)
    before = np.mean(np.argmax(model(images[1200:]), axis=-1) == labels[1200:])
    after = np.mean(predicted(imported, images[1200:]).argmax(axis=-1) == labels[1200:])
    assert before > 0.9 and after >= before - 0.005

    features = imported.scaling.features(images[1200:1205])
    logits, states = imported.network.run(features)
    traces = list(open_engine("mps2-an386", imported).run_each(features))
    assert np.array_equal([trace.scores for trace in traces], logits)
    assert np.array_equal([trace.states for trace in traces], states)
    assert (
        cli("generate", "--model", out, "--cpu", "cortex-m4", "--out", tmp_path / "c").status == 0
    )
    assert not (tmp_path / "c/src/kws.h").exists()
    print(f"accuracy {before:.2%} in Keras and {after:.2%} imported; {done.out}")


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize("version", ["keras", "keras2"])
def test_every_allowed_layer_gives_what_keras_gives(version, suffix, request, tmp_path):
    keras = request.getfixturevalue(version)
    layers = keras.layers
    adapted = layers.Normalization()
    adapted.adapt(3 * X + 1)
    x = start = keras.Input(X.shape[1:])
    for layer in (
        layers.Rescaling([0.5, 1, 2, 3], offset=1),
        adapted,
        layers.Normalization(mean=[0, 1, 2, 3], variance=[1, 2, 3, 4]),
        layers.Dense(6, name="gru_named"),
        layers.GRU(7, return_sequences=True, reset_after=False, name="dense_named"),
        layers.GRU(4, "relu", return_sequences=True),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.Dropout(0.5),
        layers.GRU(3, return_sequences=True, use_bias=False),
        layers.BatchNormalization(scale=False),
        layers.GRU(5, return_sequences=True, recurrent_dropout=0.5),
        layers.TimeDistributed(layers.Dense(4, "tanh", use_bias=False)),
        layers.Dense(2),
        layers.Activation("sigmoid"),
    ):
        x = layer(x)
    model = stirred(keras.Model(start, x))
    adapted.finalize_state()
    np.testing.assert_allclose(in_float(saved(model, tmp_path, suffix), X), model(X), atol=1e-5)


@pytest.mark.parametrize("version", ["keras", "keras2"])
def test_each_keras_has_its_own_hard_sigmoid(version, request, tmp_path):
    keras = request.getfixturevalue(version)
    gru = keras.layers.GRU(5, recurrent_activation="hard_sigmoid", return_sequences=True)
    model = stirred(stack(keras, gru))
    np.testing.assert_allclose(
        in_float(saved(model, tmp_path, ".h5"), 3 * X), model(3 * X), atol=1e-5
    )


@pytest.mark.parametrize("version", ["keras", "keras2"])
@pytest.mark.parametrize("mask_zero", [False, True])
def test_masking_after_an_embedding_masks_its_rows(version, mask_zero, request, tmp_path):
    keras = request.getfixturevalue(version)
    embedding = keras.layers.Embedding(5, 3, mask_zero=mask_zero)
    layers = embedding, keras.layers.Masking(), keras.layers.GRU(4), keras.layers.Flatten()
    model = stirred(functional(keras, (6,), *layers))
    embedding.set_weights([embedding.get_weights()[0] * [[1], [1], [0], [1], [1]]])
    tokens = np.random.default_rng(0).integers(0, 5, (16, 6))
    found = in_float(saved(model, tmp_path), tokens)[:, -1]
    np.testing.assert_allclose(found, model(tokens), atol=1e-5)


@pytest.mark.parametrize("version", ["keras", "keras2"])
def test_a_mask_reaches_as_far_as_in_the_keras_that_trained_with_it(version, request, tmp_path):
    """Keras 2 passes it on through a GRU, and Keras 3.16 does not."""
    keras = request.getfixturevalue(version)
    layers = keras.layers
    chain = layers.GRU(4, return_sequences=True), layers.Dense(3, "relu"), layers.GRU(4)
    model, padded = stirred(stack(keras, layers.Masking(), *chain)), X * (X[..., :1] > 0)
    found = in_float(saved(model, tmp_path, ".h5"), padded)[:, -1]
    np.testing.assert_allclose(found, model(padded), atol=1e-5)


def test_the_layout_of_early_keras_2(keras2, tmp_path):
    """The layers are a bare list with no InputLayer, and a GRU states no reset_after."""
    gru = keras2.layers.GRU(5, reset_after=False, input_shape=X.shape[1:])
    model = stirred(keras2.Sequential([gru, keras2.layers.Dense(2)]))
    with h5py.File(path := saved(model, tmp_path, ".h5"), "r+") as file:
        layers = json.loads(file.attrs["model_config"])["config"]["layers"][1:]
        del layers[0]["config"]["reset_after"]
        config = {"class_name": "Sequential", "config": layers}
        file.attrs["model_config"] = np.bytes_(json.dumps(config))
    renamed = path.rename(tmp_path / "old.keras")  # which was HDF5 too
    np.testing.assert_allclose(in_float(renamed, X)[:, -1], model(X), atol=1e-5)


@pytest.mark.parametrize("reset_after", [False, True])
def test_a_gru_with_a_relu_follows_keras_far_past_a_state_of_one(keras, reset_after, tmp_path):
    first = keras.layers.GRU(12, "relu", reset_after=reset_after, return_sequences=True)
    model = stirred(stack(keras, first, keras.layers.GRU(8), keras.layers.Dense(2)))
    data = np.random.default_rng(0).normal(0, 3, (300, *X.shape[1:])).astype(np.float32)
    assert np.max(first(data)) > 4
    folder.save(imported_from(saved(model, tmp_path), data[:200]), tmp_path / "model")
    imported, expected = folder.load(tmp_path / "model"), np.asarray(model(data[200:]))
    found = predicted(imported, data[200:], on="host")
    assert np.array_equal(found, predicted(imported, data[200:], on="mps2-an386"))
    assert np.array_equal(found, predicted(imported, data[200:]))
    assert np.abs(found - expected).max() <= 0.02 * np.ptp(expected)
    assert "may on longer sequences" in " ".join(quantize.describe(imported))


hidden = st.lists(
    st.tuples(st.integers(4, 24), st.sampled_from(["relu", "tanh", "sigmoid"])), max_size=2
)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize("version", ["keras", "keras2"])
@settings(max_examples=4, phases=[Phase.generate])  # shrinking would convert for minutes
@given(
    start=st.sampled_from(["values", "masked values", "tokens", "masked tokens"]),
    grus=st.lists(st.tuples(hidden, st.integers(4, 24), st.booleans()), min_size=1, max_size=2),
    before_head=hidden,
    head=st.tuples(
        st.integers(2, 4), st.sampled_from([None, "relu", "tanh", "sigmoid", "softmax"])
    ),
    exponent=st.integers(-6, 6),
    wired=st.booleans(),
)
def test_any_chain_follows_keras(
    version,
    suffix,
    keras,
    keras2,
    tmp_path_factory,
    start,
    grus,
    before_head,
    head,
    exponent,
    wired,
):
    keras = keras2 if version == "keras2" else keras
    generator, layers = np.random.default_rng(exponent + 6), keras.layers
    if "tokens" in start:
        chain = [layers.Embedding(30, 6, mask_zero="masked" in start)]
        data = generator.integers(1, 30, (300, 8))
    else:
        chain = [layers.Masking(-1.0)] if "masked" in start else []
        data = generator.normal(size=(300, 8, 3)).astype(np.float32)
    if "masked" in start:
        data[generator.random((300, 8)) < 0.3] = 0 if "tokens" in start else -1
    for index, (before, units, reset_after) in enumerate(grus, 1):
        chain += [layers.Dense(*dense) for dense in before]
        chain += [layers.GRU(units, reset_after=reset_after, return_sequences=index < len(grus))]
    chain += [layers.Dense(*dense) for dense in (*before_head, head)]
    shape = data.shape[1:]
    model = (
        functional(keras, shape, *chain)
        if wired
        else keras.Sequential([keras.Input(shape), *chain])
    )
    # Each layer's output spreads about as far as its input, as in a model that has been trained.
    weights = [
        generator.normal(0, len(w) ** -0.5 if w.ndim == 2 and len(w) > 2 else 0.3, w.shape)
        for w in model.get_weights()
    ]
    if "tokens" in start:
        weights[0] = generator.normal(size=weights[0].shape)
    if head[1] == "relu":  # open half of the time: one that is nearly always shut has no range
        model.set_weights([*weights[:-1], np.full(head[0], 100.0)])
        weights[-1] = 100 - np.median(model(data), axis=0)
    if head[1] in (None, "relu"):
        weights[-2:] = [w * 10.0**exponent for w in weights[-2:]]
    model.set_weights(weights)

    place = tmp_path_factory.mktemp("chain")
    folder.save(imported_from(saved(model, place, suffix), data[:200]), place / "model")
    imported, expected = folder.load(place / "model"), np.asarray(model(data[200:]))
    found = predicted(imported, data[200:], on="host")
    assert np.array_equal(found, predicted(imported, data[200:]))
    assert np.abs(found - expected).max() <= 0.02 * np.ptp(expected)


def as_keras_starts(inputs, units, layers, gain):
    """Glorot and orthogonal weights, times `gain`."""
    generator, chain = np.random.default_rng(0), []
    for width in [inputs] + [units] * (layers - 1):
        kernel = generator.uniform(-1, 1, (width, 3 * units)) * (6 / (width + 3 * units)) ** 0.5
        recurrent = np.linalg.qr(generator.normal(size=(3 * units, units)))[0].T
        arrays = gain * kernel, gain * recurrent, np.zeros((2, 3 * units))
        chain.append(GruWeights(*(array.astype(np.float32) for array in arrays)))
    head = generator.uniform(-1, 1, (units, 3)) * (6 / (units + 3)) ** 0.5
    chain.append(DenseWeights(head.astype(np.float32), np.zeros(3, np.float32)))
    return keras_model.KerasModel(chain, "linear", None, True, None, [], None, 0)


@pytest.mark.parametrize(
    ("shape", "spread"),
    [((8, 16, 1, 7), 1), ((3, 192, 2, 1), 0.1)],
    ids=["large weights", "states near zero"],
)
def test_a_model_that_8_bits_do_not_follow_is_widened(shape, spread, tmp_path):
    source = as_keras_starts(*shape)
    data = np.random.default_rng(1).normal(0, spread, (120, 25, shape[0])).astype(np.float32)
    folder.save(quantize.import_model(source, data[:80], Recipe()), tmp_path)
    wide, expected = folder.load(tmp_path), FloatNetwork.of_chain(source.chain).run(data[80:])[0]
    floating = replace(wide.floating, wide=False)
    narrow = Model.create(wide.recipe, (), floating, wide.tflite, scaling=wide.scaling)
    before, after = (
        (np.abs(predicted(model, data[80:]) - expected) / np.ptp(expected, axis=(0, 1))).max()
        for model in (narrow, wide)
    )
    assert after <= 0.02 < before and wide.id != narrow.id and not wide.metrics_are_stale
    print(f"off by {before:.2%} of the range with 8 bits, and by {after:.2%} when wide")


def test_a_model_that_still_misses_fails_with_the_figure_unless_a_budget_accepts_it():
    chaotic = as_keras_starts(2, 16, 1, 30)
    data = np.random.default_rng(1).normal(0, 0.1, (8, 200, 2)).astype(np.float32)
    with pytest.raises(KwsError, match=r"off by [\d.]+% of its range, and the limit is 2%"):
        quantize.import_model(chaotic, data, Recipe())
    assert not quantize.import_model(chaotic, data, Recipe(budget={"agreement": 0})).network.wide


def test_rounding_against_the_calibration_data_beats_rounding_to_the_nearest():
    walks = 0.3 * np.random.default_rng(0).normal(size=(200, 20, 2)).cumsum(axis=1)
    source = keras_model.KerasModel(
        random_floating(2, (48,), 3).chain, "linear", 20, True, None, [], None, 0
    )
    floating, scaling, _ = quantize.rescale(source, walks[:100])
    model = quantize.import_model(source, walks[:100], Recipe())
    expected = FloatNetwork.of_chain(source.chain).run(walks[100:].astype(np.float32))[0]
    nearest = scaling.outputs(quantized(floating).run(scaling.features(walks[100:]))[0])
    assert np.std(predicted(model, walks[100:]) - expected) < 0.5 * np.std(nearest - expected)


@pytest.mark.parametrize(
    ("inputs", "units"), [(1, 64), (3, 64), (9, 64), (13, 64), (16, 64), (1, 96), (16, 128)]
)
def test_cycles_per_mac(inputs, units):
    model = random_feature_model(inputs, (units,), 1)
    per_mac = profile.of_model(model).cycles / model.network.macs
    assert per_mac <= 1.6
    print(f"{per_mac:.2f} modelled cycles per MAC")


def test_any_scale_offset_and_tail(keras, tmp_path):
    """Pressure in pascals, a strain, amounts of money and a sensor that is stuck."""
    generator = np.random.default_rng(2)
    data = generator.normal(size=(400, 6, 4)) * [30, 1e-6, 0, 0] + [101_325, 0, 0, 7]
    data[..., 2] = generator.lognormal(3, 1.5, data.shape[:2])
    scale = keras.layers.Normalization(mean=[101_325, 0, 20, 6], variance=[900, 1e-12, 1e4, 1])
    head = keras.layers.Dense(3), keras.layers.Rescaling([5000, 1e-7, 2], offset=[0, 0, 1013])
    model = stack(keras, keras.layers.Masking(-1.0), scale, keras.layers.GRU(12), *head)
    data[::5, :2] = -1
    imported, expected = imported_from(saved(model, tmp_path), data), np.asarray(model(data))
    error = predicted(imported, data) - expected
    assert (np.sqrt(np.mean(error**2, axis=0)) < 0.02 * expected.std(axis=0)).all()
    assert imported.metrics["rms_error"] == pytest.approx(np.sqrt(np.mean(error**2)), rel=0.05)

    odd = [[np.nan, np.inf, -np.inf, 1e30], [-1e30, -1, -1, -1]]
    values = np.concatenate([data[:, 0], odd]).astype(np.float32)
    program = """
        int main(void) {
          static kws_network_t network;
          kws_network_scratch_t scratch;
          float values[KWS_INPUTS], outputs[KWS_OUTPUTS];
          int16_t features[KWS_INPUTS], logits[KWS_OUTPUTS];
          while (fread(values, sizeof values, 1, stdin)) {
            kws_network_quantize(values, features);
            kws_network_step(&network, &scratch, features, logits);
            kws_network_dequantize(logits, outputs);
            fwrite(features, sizeof features, 1, stdout);
            fwrite(outputs, sizeof outputs, 1, stdout);
          }
        }"""
    found = np.frombuffer(run_c(imported, program, values, tmp_path), "4<i2, 3<f4")
    features = imported.scaling.features(values)
    assert np.array_equal(found["f0"], features)
    outputs = imported.scaling.outputs(imported.network.run(features)[0])
    assert (np.abs(found["f1"] - outputs) <= 1e-4 * np.ptp(outputs, axis=0)).all()


def test_a_token_out_of_range_is_embedded_as_zeros(keras, tmp_path):
    embedding = keras.layers.Embedding(40_000, 2)
    model = stirred(functional(keras, (None,), embedding, keras.layers.GRU(4)))
    table = np.random.default_rng(0).normal(size=(40_000, 2))
    table[1] = 0
    embedding.set_weights([table])
    data = np.random.default_rng(0).integers(0, 40_000, (50, 6))
    imported = imported_from(saved(model, tmp_path), data)
    tokens = np.array([0, 39_999, 40_000, 33_000, -1, 65_536, -(2**31), 2**31 - 1], np.int32)
    known = np.array([[0, 39_999, 1, 33_000, 1, 1, 1, 1]])
    assert np.array_equal(predicted(imported, [tokens]), predicted(imported, known))
    assert np.abs(predicted(imported, known[:, :4]) - model(known[:, :4])).max() < 0.02
    program = """
        int main(void) {
          static kws_network_t network;
          kws_network_scratch_t scratch;
          int16_t logits[KWS_OUTPUTS];
          for (int32_t token; fread(&token, sizeof token, 1, stdin);) {
            kws_network_step_token(&network, &scratch, token, logits);
            fwrite(logits, sizeof logits, 1, stdout);
          }
        }"""
    logits = imported.network.run(imported.scaling.features(known[0, :, None]))[0]
    assert run_c(imported, program, tokens, tmp_path) == logits.tobytes()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (X[0], "has shape .6, 4.; the model takes .sequences, steps, 4."),
        ([X[0], X[1, :3]], "differ in length"),
        (X * np.nan, "NaN"),
    ],
)
def test_predict_refuses_what_is_no_batch(values, message):
    with pytest.raises(KwsError, match=message):
        predicted(random_feature_model(inputs=4), values)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda k: [k.Bidirectional(k.GRU(2), name="x")], "'x' .Bidirectional.*cannot stream"),
        (lambda k: [k.GRU(2, go_backwards=True, name="x")], "'x' .GRU.*cannot stream"),
        (lambda k: [k.GRU(2, return_sequences=True), k.Flatten(name="x")], "'x'.*cannot stream"),
        (lambda k: [k.Normalization(axis=1, name="x"), k.GRU(2)], "'x'.*cannot stream"),
        (lambda k: [k.LSTM(2, name="x")], "'x' .LSTM. is not supported"),
        (lambda k: [k.Dense(2), k.Masking(name="x"), k.GRU(2)], "'x' .Masking. must be the first"),
        (
            lambda k: [k.Masking(), k.TimeDistributed(k.Dense(2), name="x"), k.GRU(2)],
            "'x' .Dense. drops the mask",
        ),
        (lambda k: [k.GRU(2), k.Lambda(lambda x: x, name="x")], "'x' .Lambda. is not supported"),
        (lambda k: [k.GRU(2, activation="elu", name="x")], "'x' .GRU. has activation='elu'"),
        (lambda k: [k.GRU(2), k.Dense(2, "elu", name="x")], "'x' .Dense. applies 'elu'"),
        (lambda k: [k.GRU(2), k.ReLU(6, name="x")], "'x' .ReLU. has max_value=6"),
        (
            lambda k: [k.GRU(513, name="x", recurrent_initializer="zeros")],
            "'x' .GRU. has 513 units",
        ),
        (lambda k: [], "at least one GRU"),
    ],
)
def test_a_layer_is_refused_by_name(keras, make, message, tmp_path):
    path = saved(stack(keras, *make(keras.layers), keras.layers.Dense(2)), tmp_path)
    with pytest.raises(KwsError, match=message):
        keras_model.read(path)


@pytest.mark.parametrize("version", ["keras", "keras2"])
def test_a_graph_that_is_no_chain_is_refused(version, request, tmp_path):
    keras = request.getfixturevalue(version)
    start = keras.Input(X.shape[1:])
    state = keras.layers.GRU(3)(start)
    decoded = keras.layers.GRU(3, name="decoder")(start, initial_state=state)
    with pytest.raises(KwsError, match="'decoder' does not take just the layer before"):
        keras_model.read(saved(keras.Model(start, keras.layers.Dense(2)(decoded)), tmp_path))
    with pytest.raises(KwsError, match="one output"):
        keras_model.read(saved(keras.Model(start, [state, keras.layers.Dense(2)(state)]), tmp_path))


def rewritten(archive, target, name, change):
    with zipfile.ZipFile(archive) as before, zipfile.ZipFile(target, "w") as after:
        for member in before.namelist():
            data = before.read(member)
            after.writestr(member, change(data) if member == name else data)
    return target


def test_a_class_that_only_shares_a_name_is_refused(archive, tmp_path):
    def change(data):
        config = json.loads(data)
        config["config"]["layers"][1]["module"] = "my_layers"
        return json.dumps(config)

    with pytest.raises(KwsError, match=r"GRU. is not supported"):
        keras_model.read(rewritten(archive, tmp_path / "a.keras", "config.json", change))


def test_a_file_of_weights_alone_is_named(keras, tmp_path):
    stack(keras, keras.layers.GRU(2)).save_weights(tmp_path / "a.weights.h5")
    with pytest.raises(KwsError, match="holds weights, but not the model's layers"):
        keras_model.read(tmp_path / "a.weights.h5")


@pytest.mark.parametrize("how", ["link", "storage"])
def test_weights_are_never_read_from_another_file(archive, how, tmp_path):
    other = tmp_path / "other.h5"
    with h5py.File(other, "w") as file:
        file["bias"] = np.ones(3, np.float32)

    def change(data):
        with h5py.File(buffer := io.BytesIO(data), "r+") as file:
            group = file["layers/dense/vars"]
            del group["1"]
            if how == "link":
                group["1"] = h5py.ExternalLink(str(other), "bias")
            else:
                group.create_dataset("1", (3,), np.float32, external=[(str(other), 0, 12)])
        return buffer.getvalue()

    with pytest.raises(KwsError, match=r"another file|do not fit"):
        keras_model.read(rewritten(archive, tmp_path / "a.keras", "model.weights.h5", change))


@pytest.mark.parametrize("name", ["config.json", "model.weights.h5", None])
def test_a_truncated_archive_gets_one_line(archive, name, cli, tmp_path):
    path = rewritten(archive, tmp_path / "a.keras", name, lambda data: data[: len(data) // 2])
    if name is None:
        path.write_bytes(path.read_bytes()[:-100])
    done = cli("import", path, "--calibration", "data.npy", "--out", tmp_path / "out")
    assert done.status == 1 and done.err.count("\n") == 1 and "no whole .keras or .h5" in done.err


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X.reshape(16, -1), "has shape (16, 24); the model takes (sequences, steps, 4)"),
        (X[:0], "has shape (0, 6, 4)"),
        (np.where(X > 2, np.nan, X), "NaN"),
        (np.array([X[0], X[1, :3]], object), "no whole array of numbers"),
        (X.astype(str), "must hold real numbers"),
        (np.ones_like(X), "never varies"),
    ],
)
def test_bad_calibration_data_gets_one_line(archive, data, message, cli, tmp_path):
    np.save(tmp_path / "data.npy", data)
    done = cli("import", archive, "--calibration", tmp_path / "data.npy", "--out", tmp_path / "out")
    assert done.status == 1 and done.err.count("\n") == 1 and message in done.err
    assert not (tmp_path / "out").exists()


def test_an_import_replaces_an_import_but_never_a_trained_model(archive, shipped, cli, tmp_path):
    np.save(tmp_path / "data.npy", X)
    command = "import", archive, "--calibration", tmp_path / "data.npy", "--out"
    assert [cli(*command, tmp_path / "imported").status for _ in range(2)] == [0, 0]
    folder.save(shipped, tmp_path / "trained")
    done = cli(*command, tmp_path / "trained")
    assert done.status == 1 and "holds a trained model" in done.err
    assert folder.load(tmp_path / "trained").id == shipped.id
