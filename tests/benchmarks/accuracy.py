"""Overall accuracy of `classify --labels` with its defaults, beside a pixel forest and position alone.

    python -m tests.benchmarks.accuracy [--draws 10] [--first-seed 0] [--rows 1,6]

Each draw's seed picks its labels and is the run's seed. The method's defaults were chosen with
the scores of rows 1 to 9 in view, on seeds from 100. Samson played no part in that.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import hyperswath
from tests.benchmarks import datasets, harness


class Row(NamedTuple):
    labels: str
    load: Callable
    split: Callable
    target: str

    @property
    def title(self):
        return f"{self.load().name}, {self.labels}"


ROWS = (
    Row("10 a class", datasets.indian_pines, datasets.per_class, "92"),
    Row("10 %", datasets.indian_pines, datasets.share_of_class, "98.7"),
    Row("disjoint split", datasets.indian_pines, datasets.disjoint, "95"),
    Row("10 a class", datasets.salinas_a, datasets.per_class, "99.5"),
    Row("10 a class", datasets.salinas_components, datasets.per_class, "98.5"),
    Row("fields held out", datasets.indian_pines, datasets.fields_held_out, "forest + 5"),
    Row("blocks held out", datasets.alaska, datasets.blocks_held_out, "forest + 2"),
    Row("polygons held out", datasets.amazon_landsat, datasets.fields_held_out, "forest"),
    Row("polygons held out", datasets.amazon_sentinel, datasets.fields_held_out, "forest"),
    Row("10 a class", datasets.samson, datasets.per_class, "none"),
    Row("blocks held out", datasets.samson, datasets.blocks_held_out, "none"),
)


def classify(scene, train, seed, method=None):
    options = {"labels": train, "method": method, "seed": seed, "quiet": True, "device": "cpu"}
    return hyperswath.classify(scene.array(), **options).load()


def forest_accuracy(scene, train, test, seed):
    forest = RandomForestClassifier(random_state=seed).fit(scene.cube[train > 0], train[train > 0])
    return forest.score(scene.cube[test > 0], test[test > 0])


def mean_and_spread(fractions):
    return f"{100 * np.mean(fractions):.2f} ± {100 * np.std(fractions):.2f}"


def parse_arguments(description, draws, rows):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=draws)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", default=rows, help="numbers from 1 in the accuracy table")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.draws)
    return seeds, [ROWS[int(number) - 1] for number in given.rows.split(",")]


def main():
    seeds, rows = parse_arguments(__doc__, 10, "1,2,3,4,5,6,7,8,9,10,11")
    harness.header(
        "Scene and labels",
        "lrr-map",
        "Target",
        "Pixel forest",
        "Position alone",
        "Mean confidence",
        "Printed accuracy",
    )
    for row in rows:
        scene, draws = row.load(), []
        for seed in seeds:
            train, test = row.split(scene, seed)
            result = classify(scene, train, seed)
            draws.append(
                (
                    datasets.overall_accuracy(result["label"].values, test),
                    forest_accuracy(scene, train, test, seed),
                    datasets.overall_accuracy(datasets.nearest_label(train), test),
                    result["confidence"].values[test > 0].mean(),
                    result.attrs["cross_validated_accuracy"],
                )
            )
        ours, forest, *others = np.transpose(draws)
        means = (f"{100 * values.mean():.1f}" for values in others)
        harness.row(row.title, mean_and_spread(ours), row.target, mean_and_spread(forest), *means)


if __name__ == "__main__":
    main()
