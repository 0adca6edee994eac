"""Scores of sentences, from the scorer and from transformers alone."""

import random
import string
from pathlib import Path

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from morphstore.behaviour.scorer import Scorer
from morphstore.behaviour.scorings import Stimulus
from morphstore.encoders.names import parse_name
from morphstore.store.root import Store
from morphstore.tasks.read.beside import write_columns
from support import stores, tasks
from support.encoding import resolve_model


def scorer_of(folder, precision="float32"):
    catalog = Store(stores.DEFAULT).catalog
    return Scorer(resolve_model(parse_name(str(folder)), precision, "cpu", catalog), "cpu")


def scores_of(scorer, texts, scoring, edit=None):
    return scorer.scores(scorer.tokens([Stimulus(tuple(t.split())) for t in texts]), scoring, edit)


class Plain:
    """One sentence, and one masked token, at a time."""

    def __init__(self, folder, causal):
        kind = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM
        self.network = kind.from_pretrained(folder).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def score(self, text, scoring, target=None, bos=True):
        """`target` is the range of its characters."""
        own = self.tokenizer(text, add_special_tokens=scoring != "causal")
        ids, words = own["input_ids"], own.word_ids()
        if scoring == "causal":
            ids = [self.tokenizer.bos_token_id] * bos + ids
            table = self._table(ids)
            return sum(table[at - 1, ids[at]].item() for at in range(1, len(ids)))
        places = [at for at, word in enumerate(words) if word is not None]
        if scoring == "target":
            places = [at for at in places if own.token_to_chars(at).end - 1 in target]
            words = [at in places for at in range(len(ids))]
        total = 0
        for at in places:
            later = [n for n in places if n > at and words[n] == words[at]]
            hidden = [at] if scoring == "original" else [at, *later]
            read = [self.tokenizer.mask_token_id if n in hidden else i for n, i in enumerate(ids)]
            total += self._table(read)[at, ids[at]].item()
        return total

    @torch.no_grad()
    def _table(self, ids):
        return self.network(input_ids=torch.tensor([ids])).logits[0].log_softmax(1)


def save_bigrams(folder, bigrams):
    """A GPT-2 to which a word is likely only after its partner. Its words are single letters."""
    merges = [("Ġ", letter) for letter in string.ascii_lowercase + "_"]
    pieces = ["<|endoftext|>", *sorted(ByteLevel.alphabet()), *map("".join, merges)]
    vocab = {piece: number for number, piece in enumerate(pieces)}
    transformers.GPT2Tokenizer(vocab, merges).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"n_embd": 64, "n_layer": 1, "n_head": 2, "n_positions": 48, "vocab_size": len(vocab)}
    ends = {"bos_token_id": 0, "eos_token_id": 0}
    config = transformers.GPT2Config(**shape, **ends, tie_word_embeddings=False)
    network = transformers.GPT2LMHeadModel(config).requires_grad_(False)
    embeddings = network.transformer.wte.weight.normal_()
    network.lm_head.weight.zero_()
    for before, after in bigrams:
        network.lm_head.weight[vocab[f"Ġ{after}"]] += embeddings[vocab[f"Ġ{before}"]] / 8
    network.save_pretrained(folder)
    return folder


def write_pairs(path, pairs, header=("good", "bad")):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(row) + "\n" for row in [header, *pairs]))
    return path


def write_paired_task(folder, seed=0):
    """The toy task, in which two of three targets have an alternative."""
    tasks.write_task(folder, seed)
    examples = enumerate(tasks.toy_task(seed).examples)
    write_columns(folder, ((e, {"alternative": e.form[:-1] * bool(n % 3)}) for n, e in examples))
    return folder


def write_agreement(task, pairs, classes=2):
    """Cues of several classes, each with its own next word. Returns the bigrams of that grammar."""
    chance, forms = random.Random(0), "abc"[:classes]
    cues = {cue: forms[n % classes] for n, cue in enumerate("opqrstuvwxyz")}
    examples, sentences = [], []
    for cue in [*cues] * 30:
        start = " ".join(chance.choices("defghijk", k=4))
        examples.append((f"{start} {cue}", "4", cues[cue]))
        other = chance.choice([form for form in forms if form != cues[cue]])
        sentences.append((f"{start} {cue} {cues[cue]}", f"{start} {cue} {other}"))
    splits = ["train"] * 300 + ["dev", "test"] * 30
    rows = [(*example, split) for example, split in zip(examples, splits, strict=True)]
    write_pairs(Path(task), rows, ("sentence", "index", "label", "split"))
    write_pairs(Path(pairs), sentences[:48])
    return list(cues.items())
