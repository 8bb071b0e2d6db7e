"""The example penguins tables, and a command that trains on them."""

from tests.support.shell import ROOT

PENGUINS = ROOT / "examples/data/penguins.csv"
NEW_PENGUINS = ROOT / "examples/data/new-penguins.csv"
TRAIN_PENGUINS = f"bearpipe train -q {PENGUINS} --work 2 -l body_mass_g"
