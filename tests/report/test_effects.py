"""Partial dependence curves and surfaces."""

import numpy as np
import pytest

from bearpipe.features.feature import Feature, allocate_codes
from bearpipe.inspection.population import PopulationSampler, reduce_population
from bearpipe.io.options import ReadOptions
from bearpipe.model.files import load_model
from bearpipe.report.effects import EffectCalculator
from bearpipe.stages.evaluate import evaluate_batches
from bearpipe.stages.predict import ModelPredictor
from bearpipe.stages.support.inputs import read_input_rows
from tests.support.shell import capture_stdout, parse_csv, write_csv


def test_curves_and_surfaces_average_over_the_other_features():
    a, b, c = np.indices((3, 2, 2)).reshape(3, -1).repeat(40, axis=1)
    write_csv("t.csv", {"a": a, "b": b, "c": c, "y": 10 + 4 * a * b + 6 * c})
    capture_stdout("bearpipe train t.csv -l y --work 1 -s m -q")
    calculator = EffectCalculator(load_model("m"), 0)
    assert calculator.compute_curve(0).values[:, 0] == pytest.approx([13, 15, 17], abs=0.1)
    assert calculator.compute_surfaces(1)[0].values == pytest.approx(
        np.array([[13, 13], [13, 17], [13, 21]]), abs=0.1
    )


def sample_table(bundle, path):
    predictor, sampler = ModelPredictor(bundle), PopulationSampler(bundle.encoding.features)
    batches = read_input_rows(path, bundle.encoding.schema, predictor.required_columns, ReadOptions(), True)
    evaluate_batches(predictor, batches, sampler=sampler)
    return sampler.get_population()


@pytest.mark.parametrize(
    ("compute_label", "flags"),
    [
        (lambda score: np.where(score > 3, "yes", "no"), ""),
        (lambda score: np.array(["k", "l", "m"])[np.digitize(score, [0, 3])], ""),
        (lambda score: np.exp(2 + score / 2), "--loss rmsle"),
        (lambda score: np.exp(score / 2), "--loss mae --method forest"),
    ],
    ids=["logit", "softmax", "log1p", "rank"],
)
def test_effects_are_mean_predictions(compute_label, flags):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(0, 2, (3, 2000))
    y = compute_label(3 * a * b + 4 * c - 1 + rng.logistic(0, 0.7, 2000))
    write_csv("t.csv", {"a": a, "b": b, "c": c, "y": y})
    is_kept = (c == 0) | (rng.random(2000) < 0.3)
    write_csv("new.csv", {"a": a[is_kept], "b": b[is_kept], "c": c[is_kept], "y": y[is_kept]})
    write_csv("grid.csv", dict(zip("abc", np.indices((2, 2, 2)).reshape(3, -1), strict=True)))
    capture_stdout(f"bearpipe train t.csv -l y --work 1 -s m -q {flags}")
    bundle, output = load_model("m"), parse_csv(capture_stdout("bearpipe predict m grid.csv"))
    predictions = output[:, -bundle.encoding.labels[0].output_count :].to_numpy().reshape(2, 2, 2, -1)
    for population, rows, tolerance in (
        (None, slice(None), 0.03),
        (sample_table(bundle, "new.csv"), is_kept, 1e-6),
    ):
        calculator = EffectCalculator(bundle, 0, population)
        expected = predictions[:, b[rows], c[rows]].mean(axis=1)
        assert calculator.compute_curve(0).values == pytest.approx(expected, rel=tolerance)
        (surface,) = [
            s for s in calculator.compute_surfaces(3) if [grid.feature.name for grid in s.grids] == ["a", "b"]
        ]
        expected = predictions[:, :, c[rows], surface.output_index].mean(axis=2)
        assert surface.values == pytest.approx(expected, rel=tolerance)


def test_sampling_preserves_the_weighted_mean_of_a_rare_prediction():
    counts = np.ones(2)
    features = [Feature(name, 0, "text", False, counts, np.empty(0)) for name in "ab"]
    sampler, row_ids = PopulationSampler(features), np.arange(100_000)
    frequencies = np.where(row_ids % 1000 == 0, 5, 1)
    for batch in np.split(row_ids, 10):
        codes = allocate_codes(features, len(batch))
        codes.texts[0] = batch
        sampler.add_rows(codes, frequencies[batch])

    def predict_rows(population):
        return 1.0 * (population.codes.texts[:1].T % 1000 == 0)

    population = sampler.get_population()
    population = reduce_population(population, predict_rows(population), 200)
    assert len(population.weights) <= 200
    assert np.average(predict_rows(population)[:, 0], weights=population.weights) == pytest.approx(
        500 / 100_400, rel=0.1
    )
