from itertools import product

import numpy as np
import pandas as pd
from support.studies import FAMILIES

from morphstore.analysis import typology


def effects(signal):
    """Each family has its own effects, and each language lacks one task of five."""
    chance, rows = np.random.default_rng(0), []
    for family, languages in FAMILIES.items():
        centre = signal * chance.normal(size=(5, 4))
        for language, task, kind in product(languages, range(5), range(4)):
            if task != len(language) % 5:
                rows.append((language, family, task, kind, centre[task, kind] + chance.normal()))
    columns = ["language", "family", "feature", "perturbation", "effect"]
    return pd.DataFrame(rows, columns=columns).assign(model="m", pos="NOUN")


def test_planted_families_are_recovered():
    together = typology.co_occurrence(effects(signal=10))
    related = together["family"] == together["other_family"]
    assert together.loc[related, "runs"].min() > together.loc[~related, "runs"].max()
    assert (together.query("language == other_language")["runs"] == 100).all()
    (row,) = typology.family_agreement(together).to_dict("records")
    # 6 of the 1,680 ways to deal out the three families give the same groups.
    assert row["related_pairs"] == 9
    assert row["p"] < 0.01
    assert together.equals(typology.co_occurrence(effects(signal=10)))


def test_noise_has_no_families():
    assert typology.family_agreement(typology.co_occurrence(effects(signal=0)))["p"][0] > 0.05


def test_too_few_languages_or_identical_ones_are_not_clustered():
    assert typology.co_occurrence(effects(10).query("family == 'Slavic'")).empty
    assert typology.co_occurrence(effects(10).assign(effect=0.0)).empty
