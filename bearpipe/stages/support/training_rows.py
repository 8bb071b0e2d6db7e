"""Predicting the rows of the training table itself, for `train -o` and `-d`."""

from collections.abc import Iterable, Iterator

import numpy as np

from bearpipe.dataset.labels import encode_labels
from bearpipe.io.batch import Batch
from bearpipe.io.row_operations import find_labelled_rows, get_numbers
from bearpipe.io.writer import open_prediction_writer
from bearpipe.model.bundle import ModelBundle
from bearpipe.serialization.spool import Spool
from bearpipe.stages.predict import ModelPredictor, ResultColumns, build_label_columns, predict_batches

_MEMORY_LIMIT = 64 << 20


def _build_residual_columns(predictor: ModelPredictor, batch: Batch) -> ResultColumns:
    """Return label, prediction and residual. A class's residual is 1 less the true class's probability."""
    codes, columns = predictor.encoder.encode_rows(batch.rows), []
    for index, label in enumerate(predictor.bundle.encoding.labels):
        predictions, actual = predictor.predict_label(codes, index), encode_labels(label, batch.rows)
        if label.classes and not label.is_indicator:
            likelihoods = predictions[np.arange(len(actual)), np.nan_to_num(actual).astype(np.int64)]
            residuals = np.where(np.isnan(actual), np.nan, 1 - likelihoods)
        else:
            residuals = actual - (predictions[:, 1] if label.classes else predictions)
        columns += [
            (
                f"{label.name}.actual",
                batch.rows.texts.get(label.column) or get_numbers(batch.rows, label.column),
            ),
            (f"{label.name}.predicted", build_label_columns(label, predictions)[0][1]),
            (f"{label.name}.residual", residuals),
        ]
    return columns


class TrainingRowBuffer:
    """Stores rows as they pass, since the table may be a pipe that cannot be read again."""

    def __init__(self, keeps_labelled_rows: bool) -> None:
        self._keeps_labelled_rows = keeps_labelled_rows
        self._unlabelled, self._labelled = Spool(Batch, _MEMORY_LIMIT), Spool(Batch, _MEMORY_LIMIT)
        self._empty_batch: Batch | None = None

    def store_batches(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            has_label = find_labelled_rows(batch.schema, batch.rows)
            self._empty_batch = self._empty_batch or batch.take_rows(np.zeros(len(has_label), bool))
            for spool, mask in (
                (self._unlabelled, ~has_label),
                (self._labelled, has_label & self._keeps_labelled_rows),
            ):
                if mask.any():
                    kept = batch.take_rows(mask)
                    spool.append(
                        kept,
                        kept.rows.numbers.nbytes + (len(kept.passthrough.data) if kept.passthrough else 0),
                    )
            yield batch

    def write_predictions(
        self,
        bundle: ModelBundle,
        path: str,
        writes_features: bool,
        output_type: str | None,
        thread_count: int,
        escapes_formulas: bool = True,
    ) -> None:
        """Write the unlabelled rows, and then any labelled ones with their prediction cells left empty."""
        empty_batch = self._empty_batch
        assert empty_batch
        predictor = ModelPredictor(bundle, thread_count)
        columns = predictor.build_columns(predictor.encoder.encode_rows(empty_batch.rows))
        blank_columns: ResultColumns = [(name, None) for name, _ in columns]
        residual_columns = (
            _build_residual_columns(predictor, empty_batch) if self._keeps_labelled_rows else []
        )
        header = [name for name, _ in columns + residual_columns]
        with open_prediction_writer(
            path, bundle.encoding.schema, writes_features, output_type, header, escapes_formulas
        ) as writer:
            writer.write_batch(empty_batch, columns)
            for batch, results in predict_batches(predictor, self._unlabelled.drain()):
                writer.write_batch(batch, results)
            for batch in self._labelled.drain():
                writer.write_batch(batch, blank_columns + _build_residual_columns(predictor, batch))
