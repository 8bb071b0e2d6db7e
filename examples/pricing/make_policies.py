"""Write seeded, made-up motor insurance tables to the working directory. See docs/pricing.md.

policies.csv, policies-test.csv   a row for each policy
claims.csv, claims-test.csv       the policies with a claim, and their mean amount per claim
quotes.csv                        one driver at three bonus-malus levels, without labels
"""

import numpy as np
import polars as pl

TRAIN_ROW_COUNT = 60_000
TEST_ROW_COUNT = 40_000
REGIONS = np.array(["rural", "town", "city"])
REGION_FREQUENCY_FACTORS = np.array([0.8, 1.0, 1.4])
GAMMA_SHAPE = 2.0  # of one claim's amount


def generate_policies(rng: np.random.Generator, row_count: int) -> pl.DataFrame:
    """Return policies with Poisson claim counts and gamma claim amounts."""
    age = rng.integers(18, 81, row_count)
    bonus_malus = np.minimum(rng.geometric(0.2, row_count) - 1, 22)
    power = rng.integers(40, 161, row_count)
    region_indices = rng.integers(len(REGIONS), size=row_count)
    years = np.minimum(rng.uniform(0.1, 2, row_count), 1).round(2)

    age_factor = 1 + 1.5 * np.exp((18 - age) / 6)
    annual_frequency = 0.08 * np.exp(0.07 * bonus_malus) * age_factor
    claim_counts = rng.poisson(years * annual_frequency * REGION_FREQUENCY_FACTORS[region_indices])
    mean_severity = 1500 * np.exp(0.008 * (power - 100))
    # A sum of n gamma amounts with one scale is gamma with n times the shape.
    amounts = rng.gamma(GAMMA_SHAPE * claim_counts, mean_severity / GAMMA_SHAPE)
    return pl.DataFrame(
        {
            "age": age,
            "bonus_malus": bonus_malus,
            "power": power,
            "region": REGIONS[region_indices],
            "years": years,
            "claims": claim_counts,
            "amount": amounts.round(2),
        }
    )


def select_claims(policies: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `policies` that have a claim, with `severity`, the mean amount per claim."""
    severity = (pl.col("amount") / pl.col("claims")).round(2)
    return policies.filter(pl.col("claims") > 0).with_columns(severity=severity).drop("years", "amount")


def write_tables() -> None:
    rng = np.random.default_rng(0)
    for suffix, row_count in (("", TRAIN_ROW_COUNT), ("-test", TEST_ROW_COUNT)):
        policies = generate_policies(rng, row_count)
        policies.write_csv(f"policies{suffix}.csv")
        select_claims(policies).write_csv(f"claims{suffix}.csv")
    quotes = {"age": 40, "bonus_malus": [0, 5, 15], "power": 90, "region": "city", "years": 1}
    pl.DataFrame(quotes).write_csv("quotes.csv")


if __name__ == "__main__":
    write_tables()
