"""LightGBM, with four presets.

default   the library's defaults
stopped   rate 0.05, 70% of columns, 80% of rows; stops after 50 rounds without gain on 15% of rows
bagged    stopped on each of 8 folds, averaged
l1        stopped, with the L1 objective

A LOSS argument replaces the preset's objective.
"""

# ruff: noqa: E402
import sys

# Blocked here and not in `benchmarks.peers`, because CatBoost requires pandas.
sys.modules.update(pandas=None)

import lightgbm
import numpy as np
import polars as pl

from benchmarks.peers import file_io

_EARLY_STOPPING_PARAMS = {
    "learning_rate": 0.05,
    "feature_fraction": 0.7,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
}
_LOSS_PARAMETER_NAMES = {"tweedie": "tweedie_variance_power", "quantile": "alpha"}


def _to_matrix(frame: pl.DataFrame, schema: file_io.TableSchema) -> np.ndarray:
    codes = (
        pl.col(name).cast(schema.features[name], strict=False).to_physical() for name in schema.text_columns
    )
    return frame.with_columns(code.cast(pl.Float32) for code in codes).to_numpy()


def _select_objective(preset: str, class_count: int, loss: str | None) -> dict[str, object]:
    if loss:
        name, _, parameter = loss.partition(":")
        return {"objective": name} | ({_LOSS_PARAMETER_NAMES[name]: float(parameter)} if parameter else {})
    if class_count > 2:
        return {"objective": "multiclass", "num_class": class_count}
    return {"objective": "binary" if class_count else "l1" if preset == "l1" else "l2"}


def _train_with_early_stopping(
    params: dict[str, object], dataset: lightgbm.Dataset, is_held_out: np.ndarray
) -> lightgbm.Booster:
    return lightgbm.train(
        params | _EARLY_STOPPING_PARAMS,
        dataset.subset(np.flatnonzero(~is_held_out)),
        num_boost_round=3000,
        valid_sets=[dataset.subset(np.flatnonzero(is_held_out))],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )


def train_model(
    preset: str,
    task: str,
    label: str,
    input_path: str,
    model_path: str,
    loss: str | None = None,
    exposure_column: str | None = None,
) -> None:
    schema, frame, labels, offsets = file_io.read_training_table(
        input_path, label, task, loss, exposure_column
    )
    params = _select_objective(preset, len(schema.classes), loss) | {"verbosity": -1}
    categorical_indices = [frame.get_column_index(name) for name in schema.text_columns]
    dataset = lightgbm.Dataset(
        _to_matrix(frame, schema),
        labels,
        init_score=offsets,
        categorical_feature=categorical_indices,
        params=params,
    )
    # Once binned, neither copy of the raw table is needed, and peak memory is measured.
    del frame
    dataset.construct()
    rng = np.random.default_rng(0)
    if preset == "default":
        boosters = [lightgbm.train(params, dataset)]
    elif preset == "bagged":
        folds = rng.permutation(len(labels)) % 8
        boosters = [_train_with_early_stopping(params, dataset, folds == fold) for fold in range(8)]
    else:
        boosters = [_train_with_early_stopping(params, dataset, rng.random(len(labels)) < 0.15)]
    file_io.save_model(model_path, schema, [booster.model_to_string() for booster in boosters])


def _run_boosters(
    model_path: str, input_path: str, pred_contrib: bool
) -> tuple[file_io.TableSchema, np.ndarray]:
    schema, models = file_io.load_model(model_path)
    matrix = _to_matrix(file_io.read_features(input_path, schema), schema)
    prediction_sum = sum(
        lightgbm.Booster(model_str=model_text).predict(matrix, pred_contrib=pred_contrib)
        for model_text in models
    )
    return schema, prediction_sum / len(models)


def predict_rows(model_path: str, input_path: str, output_path: str) -> None:
    schema, values = _run_boosters(model_path, input_path, pred_contrib=False)
    if len(schema.classes) == 2:
        values = np.column_stack([1 - values, values])
    file_io.write_predictions(output_path, schema, file_io.apply_log_offset(input_path, schema, values))


def explain_rows(model_path: str, input_path: str, output_path: str) -> None:
    _, contributions = _run_boosters(model_path, input_path, pred_contrib=True)
    pl.from_numpy(contributions, orient="row").write_csv(output_path)


if __name__ == "__main__":
    {"train": train_model, "predict": predict_rows, "explain": explain_rows}[sys.argv[1]](*sys.argv[2:])
