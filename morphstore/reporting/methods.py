"""The methods paragraph, and the tables of the models and tasks that it refers to."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from morphstore import hashing
from morphstore.analysis import profiles
from morphstore.analysis.scores import departures, varying
from morphstore.games.game import PAIR, parse
from morphstore.learners.stanza import StanzaLearner
from morphstore.metrics import Metric
from morphstore.probes import small
from morphstore.probes.ridge import PENALTIES, RIDGE
from morphstore.probes.spec import HEADS
from morphstore.probes.structural import RANK, TREE
from morphstore.progress import counted
from morphstore.reporting.parts import Section
from morphstore.reporting.phrases import series, span, tails
from morphstore.reporting.sections.context import Context
from morphstore.reporting.sections.usage.methods import about_usage
from morphstore.study.grid import Grid
from morphstore.tasks.metadata import GROUPS
from morphstore.tasks.task import SAMPLE_SUFFIX, SPLITS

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
_POOLINGS = {
    "first": "first subword",
    "last": "last subword",
    "mean": "mean subword",
    "best": "first or last subword (chosen for each task and model by unperturbed dev accuracy)",
}
_OF_SENTENCES = {
    "first": "its leading token (in a causal model, its first subword)",
    "last": "its last subword",
    "mean": "the mean over its subwords, without special tokens",
    "best": "the mean over its subwords, its leading token or its last subword, by dev score",
    "": "the mean of its words' vectors",
}
_TEMPERED = (
    " With no early stopping, the code mixed a probe's answers at several temperatures, weighted "
    "on dev."
)
_RIDGE = (
    "Ridge regression was fitted in closed form to one-hot labels or to the number, with an "
    "intercept, after each feature of each layer was standardised on the train split. Its penalty "
    f"was the one of {len(PENALTIES)}, from {PENALTIES[0]:g} to {PENALTIES[-1]:,.0f} in equal "
    "ratios, with the least leave-one-out squared error there."
)
_TREE = (
    f"The structural probe (Hewitt and Manning, 2019) learnt two linear maps of rank {RANK} at "
    "most, for distance and for depth, with an L1 loss, after each layer was scaled on the train "
    "split. The learning rate fell tenfold whenever dev loss failed to fall, training stopped at "
    "the fourth time, and the epoch with the lowest dev loss was kept. UUAS is the share of the "
    "true edges in the minimum spanning tree of the predicted distances, without punctuation."
)
_INTERVALS = (
    "Within a task they are Student's, with sentences and seeds as crossed random factors, "
    "paired between conditions, and Satterthwaite's degrees of freedom. They are widened for "
    "skew, and to Clopper and Pearson's bound where few sentences differ; ratios have "
    "Fieller's interval. Across tasks they come from a jackknife over languages, or over the "
    "tasks of a single language, and are at least as wide as the tasks' own noise makes them. "
    "In each analysis, Bonferroni's correction takes the tests by task as one family, and "
    "those of each grouping of tasks as another."
)
_OF_MODELS = ["task", "model", "standardized", "kept_layers"]
_LAYERS = {
    "mix": "a learned softmax-weighted mix of all layers, the embeddings included",
    "concat": "the concatenation of all layers",
}
_UNMIXED = _LAYERS | {"mix": "the mean of all layers, the embeddings included"}


def methods_section(context: Context) -> Section:
    """Its `about` is the paragraph."""
    scores, usage = context.gathered.scores.reindex(columns=_OF_MODELS), context.gathered.usage
    present = set(zip(scores["task"], scores["model"], strict=True)) if context.has_probes else ()
    grids = [grid for grid in context.gathered.grids if (grid.task.name, grid.label) in present]
    models = _models([*grids, *usage.grids], scores)
    if grids:
        tasks, every = _tasks(grids), context.gathered.scores
        sentences = [
            _about_tasks(tasks, context),
            _about_models(models),
            *_about_probes(every, context.gathered.crossings),
            *_about_targets(grids, every),
            *_about_variations(context, models),
            *_about_additions(context),
            *about_usage(usage),
            *context.flawed,
        ]
    else:
        tasks = pd.DataFrame()
        sentences = [f"We used morphstore {version('morphstore')}.", _about_models(models)]
        sentences += about_usage(usage)
    section = Section("methods", "Methods", " ".join([*sentences, context.meaning, _INTERVALS]))
    section.table(
        "models", "The models, each with its hub commit or the digest of its files.", models
    )
    section.table("tasks", "The tasks, each with its sizes and the digest of its examples.", tasks)
    return section


def _tasks(grids: list[Grid]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "task": task.name,
            **{name: getattr(task, name) for name in GROUPS},
            **{split: len(getattr(task, split)) for split in SPLITS},
            "classes": None if task.numeric or task.is_tree else len(task.classes),
            "digest": task.digest,
        }
        for task in dict.fromkeys(grid.task for grid in grids)
    ).astype({"classes": "Int64"})


def _models(grids: list[Grid], scores: pd.DataFrame) -> pd.DataFrame:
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


def _about_tasks(tasks: pd.DataFrame, context: Context) -> str:
    languages = tasks["language"].nunique()
    where = f" in {counted(languages, 'language')}" if languages else ""
    sizes = series(f"{span(tasks[split])} {split}" for split in SPLITS)
    digests = f"digest {tasks['digest'][0]}"
    if len(tasks) > 1:
        digests = f"joint digest {hashing.digest(sorted(tasks['digest']))}"
    # A stored task is read as it was stored.
    composed = context.gathered.study.nfc and all(
        task.in_nfc() is task for task in {grid.task for grid in context.gathered.grids}
    )
    nfc = ", normalised to Unicode NFC" if composed else ""
    return (
        f"We used morphstore {version('morphstore')} on {counted(len(tasks), 'task')}{where}, with "
        f"{sizes} examples ({digests}){nfc}."
    )


def _about_models(models: pd.DataFrame) -> str:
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


def _about_probes(scores: pd.DataFrame, crossings: pd.DataFrame) -> list[str]:
    trained = scores[scores["reference"] & (scores["head"] != "")]
    groups = defaultdict(list)
    kind = trained["head"].mask(trained["head"].isin(HEADS), "")
    for (model, head), own in trained.groupby(["model", kind], sort=False):
        groups[{RIDGE: _ridge, TREE: _tree}.get(str(head), _protocol)(own)].append(model)
    if not groups:
        return []
    networks = scores[scores["head"].isin(HEADS)]
    metric = " or ".join(sorted(networks["metric"].unique()))
    backends = series(sorted(set().union(*trained["backends"])))
    sentences = [f"For {series(models, None)}, {text}" for text, models in groups.items()]
    sentences += [t for head, t in ((RIDGE, _RIDGE), (TREE, _TREE)) if head in set(scores["head"])]
    kinds = set(networks["small"])
    kinds |= {True} if any(crossings.get("small", [])) else set()  # a pair may be cut that far
    if True in kinds:
        sentences.append(
            f"With fewer than {small.PAPER_TRAIN:,} train or {small.PAPER_DEV} dev examples, each "
            "feature of a frozen model was standardised on the train split, and training ran for "
            "the epochs that make 320 steps (at least 20, and at most the epoch limit) "
            f"with no early stopping; we report the last step's test {metric}. A train split "
            "that fits into a batch several times was repeated that often in each epoch."
        )
    if False in kinds:
        sentences.append(
            f"{'Otherwise, from' if True in kinds else 'From'} epoch 10, training stopped when "
            "neither dev loss nor dev accuracy, summed over the last 5 epochs, was better than "
            f"over the 5 before. We report the test {metric} of the earliest epoch with the best "
            "dev accuracy."
        )
    return [*sentences, *([f"The backend was {backends}."] if backends else [])]


def _about_targets(grids: list[Grid], scores: pd.DataFrame) -> Iterable[str]:
    """Of the tasks whose targets are not single words."""
    trained = scores[scores["reference"] & (scores["head"] != "")]
    kinds = trained["task"].map({grid.task.name: grid.task.kind for grid in grids})
    if (kinds == "span").any():
        yield "For a span, the input was the mean of its words' vectors."
    if (kinds == "pair").any():
        yield (
            "For a pair, the input was the concatenation of its two words' vectors, or of the "
            "means over its two spans' words."
        )
    if len(own := trained[kinds == "sentence"]):
        yield f"For a sentence, the input was {_either(own, 'pooling', _OF_SENTENCES)}."


def _either(
    rows: pd.DataFrame, name: str, phrases: dict[str, str] | None = None, other: str = "{}"
) -> str:
    return " or ".join((phrases or {}).get(v, other.format(v)) for v in rows[name].unique())


def _vector(rows: pd.DataFrame, layers: dict[str, str]) -> str:
    first = rows.iloc[0]
    if first["layers"]:
        return (
            f"the target's {_either(rows, 'pooling', _POOLINGS | {'': 'vector'})} in "
            f"{_either(rows, 'layers', layers, 'layer {}')}"
        )
    if first["pooling"]:
        state = _either(rows, "pooling", _POOLINGS).replace("subword", "character")
        return f"the state at the target's {state}"
    return "the target's vector"


def _examples(rows: pd.DataFrame) -> str:
    whole = set(rows["size"]) == {"all"}
    return "the whole train split" if whole else f"{span(rows['train_size'])} train examples"


def _ridge(rows: pd.DataFrame) -> str:
    return (
        f"ridge regression read {_vector(rows, _UNMIXED)}. It was fitted to {_examples(rows)}, and "
        f"we report its test {_either(rows, 'metric')}."
    )


def _tree(rows: pd.DataFrame) -> str:
    vector = _vector(rows, _UNMIXED).replace("the target's", "each word's")
    vector = vector.replace("first or last", "mean, first or last")
    optimizer = f"Adam (learning rate {_either(rows, 'lr')}"
    return f"a structural probe read {vector}. {_trained(rows, optimizer, ' sentences')}"


def _protocol(rows: pd.DataFrame) -> str:
    """Of one model's reference rows."""
    either, first, vector = partial(_either, rows), rows.iloc[0], _vector(rows, _LAYERS)
    optimizer = f"Adam (learning rate {either('lr')}"
    if first["optimizer"]:
        names = either("optimizer", {"adam": "Adam", "adamw": "AdamW"})
        optimizer = (
            f"{names} (learning rate {either('lr')}, and {either('encoder_lr')} for the encoder"
        )
    return (
        f"{either('head', {name: _head(name) for name in HEADS})} and dropout {either('dropout')} "
        f"read {vector}. {_trained(rows, optimizer)}"
    )


def _trained(rows: pd.DataFrame, optimizer: str, unit: str = "") -> str:
    epochs = _either(rows, "max_epochs", {"1": "one epoch"}, "{} epochs")
    seeds = rows["seed_scores"].map(len)
    runs = "from one seed" if seeds.max() == 1 else f"averaged over {span(seeds)} seeds"
    return (
        f"It was trained on {_examples(rows)} with {optimizer}, batches of "
        f"{_either(rows, 'batch_size')}{unit}) for at most {epochs}, and scores are {runs}."
    )


def _head(name: str) -> str:
    head = HEADS[name]
    if not head.hidden:
        return "a classifier with no hidden layer"
    layers = "two hidden layers" if head.deep else "one hidden layer"
    return f"a classifier with {layers} of {head.hidden} {'ReLU' if head.relu else 'linear'} units"


def _about_variations(context: Context, models: pd.DataFrame) -> Iterable[str]:
    values = context.gathered.values
    perturbed = varying(context.scores, "perturbation")
    if len(context.effects):
        yield (
            f"Each perturbation ({', '.join(context.effects['perturbation'].unique())}) was "
            f"applied to train, dev and test alike{_departures(perturbed, 'perturbation')}."
        )
    for game, every in values.groupby("game", sort=False) if len(values) else ():
        own = profiles.comparable(every)
        players, counts = own["player"].nunique(), own["seeds"].dropna()
        schedule = (
            "10 seeds for the empty and the full one, 3 for those next to them and 1 for any other"
        )
        noun = "seed" if (counts == 1).all() else "seeds"
        seeds = [f"{span(counts.astype(int))} {noun} for each"] if len(counts) else []
        seeds += [schedule] if own["seeds"].isna().any() else []
        tasks, played = counted(own["task"].nunique(), "task"), span(own["coalitions"])
        method = f"computed exactly on {tasks}, from all {played} coalitions"
        if (own["coalitions"] < 2**players).any():
            method = (
                f"estimated on {tasks} by constrained weighted regression on {played} of the "
                f"{2**players:,} coalitions, sampled in complementary pairs evenly over sizes, "
                "with intervals that include a jackknife's sampling error"
            )
        yield (
            f"Shapley values of the {players}-player game {game} were {method}, with "
            f"{' or '.join(seeds)}{_departures(own)}."
        )
    masked = {*perturbed["model"], *values.get("model", [])}
    substituted = set(
        models["model"][models["substitute"].notna()] if "substitute" in models else []
    )
    kinds = dict.fromkeys(
        "the substitute in a model with no mask token"
        if grid.label in substituted
        else grid.learner.mask
        for grid in context.gathered.grids
        if grid.label in masked
    )
    if kinds:
        yield f"A masked word became {series(kinds)}."
    if any(grid.task.name.endswith(SAMPLE_SUFFIX) for grid in context.gathered.grids):
        yield f"Tasks named {SAMPLE_SUFFIX} are fixed samples of a tagging task's words."


def _about_additions(context: Context) -> Iterable[str]:
    gathered, measures = context.gathered, set().union(*context.scores["controls"])
    few = context.scores.loc[context.scores["controls"].map(bool), "small"]
    for name in gathered.values["game"].unique() if len(gathered.values) else ():
        if name == PAIR:
            yield "A pair's players were its targets, and the words before, between and after them."
        elif (game := parse(name)).relations:
            groups = zip(game.players[1:], game.relations, strict=False)
            each = (
                own if (own,) == group else f"{own} ({', '.join(group)})" for own, group in groups
            )
            yield f"The players of {name} were the target, its {series(each, None)}, and the rest."
    if len(gathered.interactions):
        yield "Pairs of players have the Shapley interaction index (Grabisch and Roubens, 1999)."
    if "selectivity" in measures:
        yield (
            "Control tasks (Hewitt and Liang, 2019) drew a label for each word form from the train "
            "labels, anew for each seed."
            + ("" if few.all() else " For fits on the train split, that split stood in for dev.")
        )
    if "compression" in measures:
        yield (
            "Description lengths are of the online code (Voita and Titov, 2020), with blocks that "
            "end at 0.1% to 100% of the train split in a random order."
            + (_TEMPERED if few.any() else "")
        )
    if "shuffled_accuracy" in measures:
        yield "Shuffled labels were permuted within train and within dev, and tested on true ones."
    if len(gathered.crossings):
        yield (
            "For transfer, probes were trained on one task and tested on another, both "
            "cut to the labels that they share."
        )


def _departures(rows: pd.DataFrame, *varied: str) -> str:
    each = [f"{model} had {text}" for model, text in departures(rows, varied).items()]
    return f" (there, {'; '.join(each)})" if each else ""
