"""`evaluate`: a model and batches of labelled rows in, the quality of each label's predictions out."""

import logging
from collections.abc import Collection, Iterable

import numpy as np

from bearpipe.dataset.labels import encode_labels
from bearpipe.errors import DataError
from bearpipe.inspection.population import PopulationSampler
from bearpipe.io.batch import Batch
from bearpipe.io.row_operations import get_frequencies, get_weights
from bearpipe.losses import Loss
from bearpipe.metrics.accumulators import create_accumulator
from bearpipe.metrics.scoring import ScoringSet
from bearpipe.model.evaluation import EvaluationResult
from bearpipe.stages.predict import ModelPredictor
from bearpipe.stages.support.own_output import OwnOutputDetector
from bearpipe.utils.arrays import F64

logger = logging.getLogger(__name__)


def _check_labels(loss: Loss, labels: F64) -> None:
    name = loss.label.name
    if np.isinf(labels).any():
        raise DataError(f"label {name!r} has an infinite value; correct it, or name it with --missing")
    if (is_invalid := loss.find_invalid_labels(labels)).any():
        raise DataError(
            f"label {name!r}: {labels[is_invalid][0]:g} {loss.invalid_label_reason}, "
            f"so it has no {loss.display_name}; correct it"
        )


def evaluate_batches(
    predictor: ModelPredictor,
    batches: Iterable[Batch],
    header: Collection[str] = (),
    sampler: PopulationSampler | None = None,
) -> list[EvaluationResult | None]:
    """Return None for a label that no row has. Rows of a class that training never saw are skipped.

    `header` must have the table's column names by the first batch. All rows are added to `sampler`. Raise
    DataError if a label is the model's own output.
    """
    bundle, labels = predictor.bundle, predictor.bundle.encoding.labels
    accumulators = [
        create_accumulator(loss, bundle.predict_constant(index), bundle.ensembles[index].evaluation)
        for index, loss in enumerate(predictor.losses)
    ]
    detectors = [OwnOutputDetector(bundle, index, header) for index in range(len(labels))]
    skipped_counts = np.zeros((len(labels), 2), np.int64)  # with no label, with an unknown class
    for batch, codes in predictor.encode_batches(batches):
        frequencies, row_weights = (
            get_frequencies(batch.rows),
            get_weights(batch.rows, bundle.encoding.schema),
        )
        weights = frequencies * (1.0 if row_weights is None else row_weights)
        if sampler:
            sampler.add_rows(codes, frequencies)
        for index, (loss, accumulator) in enumerate(zip(predictor.losses, accumulators, strict=True)):
            actual = encode_labels(loss.label, batch.rows)
            _check_labels(loss, actual)
            is_missing, is_unknown = np.isnan(actual), (actual < 0) & loss.is_classification
            skipped_counts[index] += frequencies[is_missing].sum(), frequencies[is_unknown].sum()
            if is_missing.all():
                continue
            predictions = predictor.predict_label(codes, index)
            detectors[index].add_rows(batch.rows, predictions)
            if (is_kept := ~(is_missing | is_unknown) & (weights > 0)).any():
                scoring = ScoringSet(actual, weights, codes.exposures).take_rows(is_kept)
                accumulator.add_batch(predictions[is_kept], scoring, frequencies[is_kept])
    for detector in detectors:
        detector.check_labels()
    if not any(accumulator.row_count for accumulator in accumulators):
        required = "a class that training saw" if skipped_counts[:, 1].any() else "a label"
        raise DataError(
            f"no row has {required}, so there is nothing to measure; give a table with {labels[0].name!r}"
        )
    for label, (missing_count, unknown_count) in zip(labels, skipped_counts.tolist(), strict=True):
        if missing_count:
            logger.info(f"{label.name}: rows left out for having no label: {missing_count:,}")
        if unknown_count:  # a warning, since skipping them makes the model look better
            logger.warning(
                f"{label.name}: rows left out for a class that training never saw: {unknown_count:,}"
            )
    return [accumulator.build_result() if accumulator.row_count else None for accumulator in accumulators]
