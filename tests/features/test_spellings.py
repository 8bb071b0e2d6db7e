"""Spellings of a word are one category, and codes stay distinct."""

from msgspec.structs import replace

from bearpipe.features.encoding import FeatureEncoder
from bearpipe.features.feature import UNKNOWN
from bearpipe.stages.offset_analyse import analyse_and_bin
from bearpipe.stages.parse import parse_batches
from tests.io.helpers import build_single_feature_csv, read_prediction_batches, read_training_batches


def test_spellings_share_a_category_in_training_and_prediction():
    content = build_single_feature_csv("male", "male", "Male", "male.", "mW", "MW")
    spec, block, _ = analyse_and_bin(parse_batches(read_training_batches(content)))
    (feature,) = spec.encoding.features
    assert (feature.categories, feature.counts.tolist()) == (["MW", "mW", "male"], [0, 0, 1, 1, 4])
    assert block.rows.codes.texts.tolist() == [[4, 4, 4, 4, 3, 2]]
    (batch,) = read_prediction_batches("x\nMALE\n\uff4dale\nmw\n", spec.encoding.schema)
    assert FeatureEncoder([feature]).encode_rows(batch.rows).texts.tolist() == [[4, 4, UNKNOWN]]
    exact_feature = replace(feature, merges_spellings=False)
    assert FeatureEncoder([exact_feature]).encode_rows(batch.rows).texts.tolist() == [[UNKNOWN] * 3]
