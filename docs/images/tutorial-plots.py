"""Write the plots of docs/tutorial.md to this directory: `python docs/images/tutorial-plots.py`."""

import io
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

PLOTS = {  # the options of simple_bear_tutorial_data, the true curve's coefficients, and the title
    "line": [
        ("-r19680707", [3, 10], "50 rows"),
        ("-r19680707 -t1000", [3, 10], "1,000 rows"),
    ],
    "shapes": [
        ("-r1 -t1000 --weight 0 --quadratic 3", [3, 0, 10], "A parabola, 1,000 rows"),
        ("-r19680707 -n50 -t100", [3, 10], "100 rows, of which half lack x and are not shown"),
    ],
}


def draw_panel(axes: plt.Axes, options: str, coefficients: list[int], title: str) -> None:
    script = f"simple_bear_tutorial_data - {options} | memory_bear - 2s -qdl1 -o -"
    lines = subprocess.run(script, shell=True, check=True, capture_output=True, text=True).stdout.splitlines()
    rows = [[float(field or "nan") for field in line.split(",")] for line in lines]
    x, predictions = np.array([row for row in rows if len(row) == 2]).T
    training_rows = np.array([row for row in rows if len(row) == 5 and not np.isnan(row[0])])
    axes.scatter(
        training_rows[:, 0],
        training_rows[:, 2],
        s=14 if len(training_rows) < 200 else 3,
        c="0.65",
        label="training",
    )
    axes.plot(x, np.polyval(coefficients, x), "--", c="tab:blue", lw=1, label="truth")
    axes.step(x, predictions, where="mid", c="tab:red", lw=1.8, label="prediction")
    axes.set(title=title, xlabel="x", ylabel="y")
    axes.legend(frameon=False, loc="upper center" if len(coefficients) > 2 else "upper left")
    axes.spines[["top", "right"]].set_visible(False)


for name, panels in PLOTS.items():
    figure, axes_pair = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    for axes, panel in zip(axes_pair, panels, strict=True):
        draw_panel(axes, *panel)
    figure.savefig(buffer := io.BytesIO(), dpi=90)
    quantized_image = Image.open(buffer).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    quantized_image.save(Path(__file__).with_name(f"tutorial-{name}.png"), optimize=True)
