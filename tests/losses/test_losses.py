"""Each loss against scikit-learn's metric, and its kernels against its own definition."""

import json

import numpy as np
import pytest
from sklearn import metrics

from bearpipe import BearRegressor
from bearpipe.kernels.gradients import Window
from bearpipe.kernels.update import GRADIENT, create_residuals
from bearpipe.losses import Label, create_loss
from tests.support.shell import capture_error, capture_stdout, parse_csv, write_csv
from tests.support.training import name_columns, train_and_predict

POWERS = {"poisson": 1, "tweedie": 1.5, "tweedie:1.2": 1.2, "gamma": 2}


def draw_labels(rng, loss, means):
    if loss == "gamma":
        return rng.gamma(3, means / 3)
    counts = rng.poisson(means)
    return counts if loss == "poisson" else rng.gamma(2 * counts, 0.5)


@pytest.mark.parametrize("name", [*POWERS, "mse", "mae", "quantile:0.2"])
def test_kernels_match_the_errors_and_their_derivative(rng, name):
    loss, labels = create_loss(Label("y", 0, name), 500), draw_labels(rng, name, np.full(500, 2.0)) * 1.0
    scores, weights = rng.normal(size=500).astype(np.float32), rng.uniform(0.5, 2, 500).astype(np.float32)
    window = Window(
        loss.to_kernel_targets(labels).astype(np.float32), weights, weights, scores, 1, loss.parameter
    )
    total, residuals, raw = np.zeros(1), create_residuals(500, 1), scores.astype(np.float64)[:, None]
    loss.loss_kernel(window, total)
    assert total[0] == pytest.approx(loss.compute_errors(raw, labels) @ weights, rel=1e-5)
    loss.gradient_kernel(window, residuals)
    gradients = residuals.terms.reshape(-1, 4)[:500, GRADIENT]
    slopes = (loss.compute_errors(raw - 1e-6, labels) - loss.compute_errors(raw + 1e-6, labels)) * weights
    # Gradients may have any positive scale, and quantile losses are smoothed near a residual of 0.
    ratios = (gradients / slopes)[np.abs(labels - scores) > 1]
    assert ratios == pytest.approx(abs(ratios[0]), rel=0.01)


@pytest.mark.parametrize("loss", POWERS)
def test_log_link_recovers_rates_and_every_command_follows_the_exposure(rng, loss):
    x, exposures = rng.normal(size=(9000, 3)), rng.uniform(0.2, 2, 9000)
    means = exposures * np.exp(0.5 * x[:, 0] + (x[:, 1] > 0))
    y, weights = draw_labels(rng, loss, means), rng.uniform(0.5, 2, 9000)
    columns = {**name_columns(x), "years": exposures, "w": weights, "y": y}
    train, test = (
        {name: values[rows] for name, values in columns.items()} for rows in (slice(6000), slice(6000, None))
    )
    predicted = train_and_predict(train, test, f"--work 1 -n {loss} --exposure years --weight w")[
        "y"
    ].to_numpy()
    assert np.median(np.abs(np.log(predicted / means[6000:]))) < 0.08
    fitted = parse_csv(capture_stdout("bearpipe predict m train.csv"))["y"].to_numpy()
    assert fitted @ weights[:6000] == pytest.approx(y[:6000] @ weights[:6000], rel=0.001)
    figures = json.loads(capture_stdout("bearpipe evaluate m test.csv --json"))["labels"][0]["metrics"]
    deviance = metrics.mean_tweedie_deviance(
        y[6000:], predicted, sample_weight=weights[6000:], power=POWERS[loss]
    )
    assert figures["deviance"] == pytest.approx(deviance)
    assert figures["actual_over_expected"] == pytest.approx(
        y[6000:] @ weights[6000:] / (predicted @ weights[6000:])
    )
    held_out = json.loads(capture_stdout("bearpipe evaluate m --json"))["labels"][0]["metrics"]
    assert held_out["deviance"] == pytest.approx(deviance, rel=0.08)
    output = parse_csv(
        capture_stdout("bearpipe predict m test.csv --no-features-out --explain --interval 0.9")
    )
    assert output.drop("y", "y.low", "y.high").sum_horizontal().to_numpy() == pytest.approx(predicted)
    assert output["y.low"].min() >= 0
    assert 0.87 < ((output["y.low"] <= y[6000:]) & (output["y.high"] >= y[6000:])).mean() < 0.93


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_quantile_has_its_coverage_and_a_near_optimal_pinball_loss(rng, level):
    x = rng.normal(size=(16_000, 3))
    means, deviations = 2 * x[:, 0], 1 + (x[:, 1] > 0)
    y = rng.normal(means, deviations)
    train, test = ({**name_columns(x[rows]), "y": y[rows]} for rows in (slice(6000), slice(6000, None)))
    predicted = train_and_predict(train, test, f"--work 1 -n quantile:{level}")["y"]
    figures = json.loads(capture_stdout("bearpipe evaluate m test.csv --json"))["labels"][0]["metrics"]
    optimal = (means + np.sign(level - 0.5) * 1.2816 * deviations)[6000:]
    assert figures["pinball"] == pytest.approx(metrics.mean_pinball_loss(y[6000:], predicted, alpha=level))
    assert figures["pinball"] < 1.04 * metrics.mean_pinball_loss(y[6000:], optimal, alpha=level)
    assert figures["coverage"] == pytest.approx(level, abs=0.02)


@pytest.mark.parametrize(
    "options", ["-n poisson --exposure years --weight w", "-n quantile:0.8 --increasing x"]
)
def test_diagnose_and_report_follow_the_loss(rng, options):
    x, exposures = rng.normal(size=600), rng.uniform(0.5, 2, 600)
    write_csv(
        "t.csv",
        {"x": x, "years": exposures, "w": rng.random(600), "y": rng.poisson(3 * exposures * np.exp(x))},
    )
    name = "Poisson deviance" if "poisson" in options else "pinball loss at 0.8"
    diagnosis = json.loads(capture_stdout(f"bearpipe diagnose t.csv -l y --work 1 --json {options}"))[
        "labels"
    ][0]
    assert diagnosis["loss_name"] == name
    assert diagnosis["curve"][-1]["held_out_loss"] < 0.7 * diagnosis["constant_loss"]
    assert name in capture_stdout(
        f"bearpipe train t.csv -l y --work 1 -s m {options}; bearpipe report m t.csv"
    )


@pytest.mark.parametrize(
    ("options", "status", "expected"),
    [
        ("-l signed -n poisson", 1, "line 3, column 'signed': '-1' is negative"),
        ("-l y -n gamma", 1, "line 2, column 'y': '0' is not positive"),
        ("-l y -n quantile", 2, "needs a level between 0 and 1"),
        ("-l y -n tweedie:2", 2, "needs a power between 1 and 2"),
        ("-l y -n mse:2", 2, "takes no parameter"),
        ("-l y --exposure x", 2, "--exposure needs a loss with a log link"),
        ("-l x -n poisson --exposure y", 1, "line 2, column 'y': '0' is not an exposure"),
        ("-l y --weight signed", 1, "line 3, column 'signed': '-1' is not a weight"),
        ("-l y --increasing word", 2, "'word' is text"),
        ("-l word --increasing x", 2, "need a number or two classes"),
        ("-l y --increasing x --decreasing x", 2, "both --increasing and --decreasing"),
        ("-l y -n poisson --method forest", 2, "the forest cannot fit --loss poisson"),
        ("-l y --weight x --method forest", 2, "cannot honour --weight"),
        ("-l y --increasing x --method forest", 2, "cannot honour --increasing"),
    ],
)
def test_unsupported_input_is_refused_by_name(options, status, expected):
    table = "x,signed,word,y\n1,1,a,0\n2,-1,b,3\n3,2,c,5\n"
    assert expected in capture_error(f"bearpipe train - -q --work 1 -s m {options}", table, status)


def test_estimator_takes_exposure_from_a_column_and_keeps_it_when_loaded(rng):
    x = np.column_stack([rng.normal(size=1000), rng.uniform(1, 2, 1000)])
    model = BearRegressor(loss="poisson", exposure=1, work=1).fit(x, rng.poisson(x[:, 1] * np.exp(x[:, 0])))
    assert BearRegressor.load(model.save("m")).predict(x * [1, 3]) == pytest.approx(3 * model.predict(x))
