"""The table of the models, and the sentence about them."""

from pathlib import Path

import pandas as pd

from morphstore import hashing
from morphstore.learners.stanza import StanzaLearner
from morphstore.metrics import Metric
from morphstore.reporting.phrases import series, tails
from morphstore.study.grid import Grid

_RANDOM = {
    "random": "all weights random, seed {seed}",
    "random-layers": "pretrained embeddings under random layers, seed {seed}",
}
_FACTS = {
    "revision": "revision {}",
    "precision": "run in {}",
    "storage": "with activations rounded to {}",
    "substitute": "with the substitute {} for a mask token, which it lacks",
    "first_token": "with its beginning-of-text token before each sentence",
    "kept_layers": "of which only layers {} were read",
    "standardized": "with each layer divided by its median root mean square over train examples",
}


def models_table(grids: list[Grid], scores: pd.DataFrame) -> pd.DataFrame:
    """A label has several rows if it has a file for each language."""
    models = filter(None, (grid.learner.origin for grid in grids))
    rows, folders = [], tails(model.source.name for model in models if model.source.stamp)
    standardized = set(scores["model"][scores["standardized"].astype(bool)])
    kept = {m: own for m, own in zip(scores["model"], scores["kept_layers"], strict=True) if own}
    metrics = (grid.task.metric for grid in grids)
    others = {f"; for {m.predicts}, {m.trivial}" for m in metrics if m.trivial != Metric.trivial}
    for grid in grids:
        name = grid.name
        kind = _RANDOM.get(name.kind, grid.learner.about).format(seed=name.seed)
        kind += "".join(sorted(others)) * (name.kind == "majority")
        row: dict[str, str | None] = {"model": grid.label, "kind": kind}
        if (model := grid.learner.origin) and name.kind == "encoder":
            row |= {"source": model.source.content}
        elif model:
            source = model.source
            place = folders[source.name] if source.stamp else source.location[0]
            precision = model.encoder.identity["precision"]
            row |= {"source": place, "revision": source.content, "precision": precision}
        elif isinstance(grid.learner, StanzaLearner):
            source = grid.learner.tagger.files["pos"]
            row |= {
                "source": Path(source.name or name.place).name or None,
                "revision": source.content,
            }
        if model:
            unusual = {
                "storage": model.encoder.storage == "int8" and "int8",
                "substitute": model.encoder.identity.get("mask_token"),
                "first_token": model.encoder.identity.get("bos") and "added",
                "kept_layers": ", ".join(map(str, model.kept or kept.get(grid.label, ()))),
                "standardized": grid.label in standardized and "yes",
            }
            row |= {key: value for key, value in unusual.items() if value}
        rows.append(row)
    return pd.DataFrame(rows).drop_duplicates(ignore_index=True)


def about_models(models: pd.DataFrame) -> str:
    each = []
    for label, own in models.groupby("model", sort=False):
        row = own.iloc[0].dropna()
        facts = [row["kind"]] if row["kind"] != "pretrained" else []
        if len(own) > 1:
            facts.append(
                f"{len(own)} files, joint digest {hashing.digest(sorted(own['revision']))}"
            )
        elif "source" in row:
            facts += [row["source"]] if row["source"] != label else []
        facts += [
            text.format(row[key])
            for key, text in _FACTS.items()
            if key in row and (len(own) == 1 or key != "revision")
        ]
        each.append(f"{label} ({', '.join(facts)})")
    return f"The model{' was' if len(each) == 1 else 's were'} {series(each, None)}."
