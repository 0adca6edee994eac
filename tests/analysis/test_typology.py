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
    (row,) = typology.family_agreement(together, effects(signal=10)).to_dict("records")
    # 8 of the 512 choices of signs keep each family's alike.
    assert row["related_pairs"] == 9
    assert row["p"] < 0.03
    assert together.equals(typology.co_occurrence(effects(signal=10)))


def test_noise_has_no_families():
    noise = effects(signal=0)
    assert typology.family_agreement(typology.co_occurrence(noise), noise)["p"][0] > 0.05


def with_own_tasks(shared):
    """Two languages have opposite effects, each in a kind of task that no other language has."""
    rows = [
        (language, "Uralic", kind, perturbation, effect)
        for language, effect in (("Up", 40), ("Down", -40))
        for kind in [language, *shared]
        for perturbation in range(4)
    ]
    own = pd.DataFrame(rows, columns=["language", "family", "feature", "perturbation", "effect"])
    return pd.concat([effects(10), own.assign(model="m", pos="NOUN")]).astype({"feature": str})


def test_only_the_paper_s_filling_joins_languages_with_opposite_effects():
    pair = "language == 'Up' and other_language == 'Down'"
    assert typology.co_occurrence(with_own_tasks([]), filled=True).query(pair)["runs"].item() == 100
    compared = typology.co_occurrence(with_own_tasks([]))
    assert compared.equals(typology.co_occurrence(effects(10)))
    assert typology.co_occurrence(with_own_tasks([0, 1])).query(pair)["runs"].item() == 0


def test_with_no_gaps_the_clusters_are_the_paper_s():
    whole = effects(1).groupby("feature").filter(lambda own: own["language"].nunique() == 9)
    assert whole["feature"].nunique() > 0
    ours, theirs = (typology.co_occurrence(whole, filled)["runs"] for filled in (False, True))
    assert (ours - theirs).abs().max() <= 5  # rounding breaks ties between k-means's starts


def test_too_few_languages_or_identical_ones_are_not_clustered():
    assert typology.co_occurrence(effects(10).query("family == 'Slavic'")).empty
    assert typology.co_occurrence(effects(10).assign(effect=0.0)).empty
