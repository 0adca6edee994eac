"""A toy language, a real Stanza tagger for it, and Stanza's index of such taggers."""

import hashlib
import json
import logging
import random
from pathlib import Path

import torch

from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples

_CASES = {"to": "Dat", "by": "Ins", "of": "Gen"}
_OWNERS = {"me": "Sing", "us": "Plur"}
_STEPS = 100
_SIZES = {
    "hidden_dim": 32, "char_hidden_dim": 16, "deep_biaff_hidden_dim": 16, "word_emb_dim": 16,
    "composite_deep_biaff_hidden_dim": 16, "char_emb_dim": 8, "tag_emb_dim": 16,
    "transformed_dim": 8, "num_layers": 1, "dropout": 0, "word_dropout": 0, "lr": 0.03,
    "batch_size": 30,
    "word_cutoff": 20,  # or it learns the nouns by heart
}  # fmt: skip


def sentences(seed, count):
    """Of (form, upos, xpos, feats). A noun's case is in the word before, and its owner after."""
    chance = random.Random(seed)

    def fillers():
        words = [("go", "VERB", "V", "_"), ("and", "CCONJ", "C", "_")]
        return chance.choices(words, k=chance.randrange(3))

    def sentence():
        cue, owner = chance.choice([*_CASES]), chance.choice([*_OWNERS])
        feats = f"Case={_CASES[cue]}|Number[psor]={_OWNERS[owner]}"
        noun = "".join(chance.choices("aeiu", k=4)), "NOUN", "N", feats
        return [*fillers(), (cue, "ADP", "P", "_"), noun, (owner, "PRON", "R", "_"), *fillers()]

    return [sentence() for _ in range(count)]


def examples(seed, feature="Case"):
    return [
        Example(tuple(word[0] for word in words), i, dict(map(_pair, feats.split("|")))[feature])
        for words in sentences(seed, 30)
        for i, (_, upos, _, feats) in enumerate(words)
        if upos == "NOUN"
    ]


def _pair(feature):
    return feature.split("=")


def write_task(folder, feature="Case", change=list):
    """`change` turns each split's examples into those to write."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    for seed, split in enumerate(("train", "dev", "test"), 1):
        write_examples(folder / f"{split}.tsv", change(examples(seed, feature)))
    return folder


def write_tagging(folder, tag, **about):
    folder = Path(folder)
    folder.mkdir(parents=True)
    for seed, split in enumerate(("train", "dev", "test"), 1):
        blocks = ("".join(f"{w[0]}\t{tag(w)}\n" for w in words) for words in sentences(seed, 20))
        (folder / f"{split}.tsv").write_text("\n".join(blocks))
    if about:
        (folder / "task.json").write_text(json.dumps(about))
    return folder


def train(path, *flags):
    from stanza.models import tagger

    path.parent.mkdir(parents=True, exist_ok=True)
    treebank = path.with_suffix(".conllu")
    with treebank.open("w") as file:
        for words in sentences(0, 300):
            for i, (form, *tags) in enumerate(words):
                print(i + 1, form, form, *tags, i, "dep", "_", "_", sep="\t", file=file)
            print(file=file)
    settings = _SIZES | {"train_file": treebank, "eval_file": treebank, "max_steps": _STEPS}
    settings |= {"save_dir": path.parent, "save_name": path.name, "eval_interval": _STEPS}
    settings |= {"lang": "xx", "shorthand": "xx_toy", "augment_nopunct": 0, "device": "cpu"}
    given = (f"--{name}={value}" for name, value in settings.items())
    logger = logging.getLogger("stanza")
    level = logger.level
    with torch.random.fork_rng([]):
        tagger.main([*given, "--fix_eval_interval", *flags])
    logger.setLevel(level)
    return path


def train_with_vectors_and_charlms(folder):
    """Laid out like one language of Stanza's resources folder."""
    from stanza.models.common.char_model import CharacterLanguageModel
    from stanza.models.common.pretrain import PretrainedWordVocab
    from stanza.models.common.vocab import CharVocab

    vocab = PretrainedWordVocab([*_CASES], lower=True)
    vectors = folder / "pretrain" / "toy.pt"
    vectors.parent.mkdir(parents=True)
    # Stanza's versions agree on this file, but not on the class that writes it.
    torch.save({"vocab": vocab.state_dict(), "emb": torch.eye(len(vocab))}, vectors)
    flags = [f"--wordvec_pretrain_file={vectors}", "--charlm", "--charlm_shorthand=xx_toy"]
    sizes = {"char_emb_dim": 4, "char_hidden_dim": 4, "char_num_layers": 1}
    sizes |= {"char_dropout": 0, "char_rec_dropout": 0}
    for way in ("forward", "backward"):
        path = folder / f"{way}_charlm" / "toy.pt"
        letters = {"char": CharVocab([list("aeiums tobyfgnd\n")])}
        with torch.random.fork_rng([]):
            torch.manual_seed(len(flags))
            CharacterLanguageModel(sizes, letters, is_forward_lm=way == "forward").save(str(path))
        flags.append(f"--charlm_{way}_file={path}")
    train(folder / "pos" / "toy.pt", *flags)
    return folder


def index(folder, names, url):
    """As Stanza publishes it, with the tagger in `folder` for each code in `names`."""
    files = {
        path.parent.name: {"toy": {"md5": hashlib.md5(path.read_bytes()).hexdigest()}}
        for path in folder.glob("*/toy.pt")
    }
    needs = [{"model": role, "package": "toy"} for role in files if role != "pos"]
    files["pos"]["toy"]["dependencies"] = needs
    language = files | {"packages": {"default": {"tokenize": "toy", "mwt": "toy", "pos": "toy"}}}
    entries = {code: language | {"lang_name": name} for code, name in names.items()}
    entries |= {name.lower(): {"alias": code} for code, name in names.items()}
    entries["multilingual"] = {"packages": {"default": {"langid": "ud"}}}
    return json.dumps(entries | {"url": f"{url}/{{lang}}/{{filename}}"}).encode()
