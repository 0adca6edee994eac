"""Small generated treebanks."""

import random
from pathlib import Path

SMALL = {"sizes": "60,12,12", "min_sentences": 10, "min_class_count": 10}
NOUN_CASE = SMALL | {"pos": "NOUN", "feature": "Case"}


def line(id, form, upos="X", feats="_", head=0, relation="dep", misc="_", xpos="_", lemma="_"):
    return f"{id}\t{form}\t{lemma}\t{upos}\t{xpos}\t{feats}\t{head}\t{relation}\t_\t{misc}\n"


def span(id, form, misc="_"):
    return line(id, form, "_", "_", "_", "_", misc)


def sentence(noun, feats, verb="sees", lemma="_"):
    return (
        line(1, "she", "PRON", head=2, relation="nsubj", xpos="PRP", misc="NER=B-PER")
        + line(2, verb, "VERB", relation="root", xpos="VBZ")
        + line(3, noun, "NOUN", feats, head=2, relation="obj", xpos="NN", lemma=lemma)
        + "\n"
    )


def text(count, seed):
    """Sentences whose nouns recur from one seed to the next."""
    draw = random.Random(seed)
    return "".join(
        sentence(
            f"noun{draw.randrange(150)}",
            f"Case={draw.choice(['Nom', 'Nom', 'Acc', 'Dat'])}|"
            f"Number[psor]={draw.choice(['Sing', 'Plur'])}",
            f"verb{seed}x{number}",
        )
        for number in range(count)
    )


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8", newline="")
    return path


def write_treebank(folder="UD_German-Toy", stem="de_toy-ud", seed=0):
    for number, (split, count) in enumerate({"train": 200, "dev": 60, "test": 60}.items()):
        write(Path(folder, f"{stem}-{split}.conllu"), text(count, 3 * seed + number))
    return Path(folder)
