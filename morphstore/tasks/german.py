"""A small grammar of German, which generates the demo's task: the case of a noun.

Case shows on the article and follows from the verb or preposition, all left of the noun. The noun
itself changes only in the masculine genitive, and what follows it is chosen at random.
"""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples

_SIZES = {"train": 600, "dev": 100, "test": 200}

# Each takes -s in the genitive, and -in for a woman. No noun is in two splits.
_NOUNS = {
    "train": "Lehrer Bäcker Fahrer Maler Gärtner Schüler Richter Sänger Tänzer Händler Forscher "
    "Kellner Musiker Pfarrer Fischer Jäger Spieler Trainer Dichter Künstler Minister Arbeiter "
    "Besucher Mieter Leser Läufer",
    "dev": "Metzger Schneider Sportler Politiker Pfleger Zeichner Berater",
    "test": "Verkäufer Tischler Techniker Übersetzer Schwimmer Erzieher Sprecher Reporter Physiker",
}
_OPENINGS = ("Heute", "Manchmal", "Leider", "Am Abend", "Jeden Morgen", "Seit vielen Jahren")
_GOVERNORS = {
    "Nom": ("wartet", "singt", "arbeitet auch", "schläft oft", "liest sogar", "wartet wohl auch"),
    "Acc": ("sucht er", "besucht sie", "sehen wir", "kocht er für", "spielt sie gegen"),
    "Dat": ("hilft er", "begegnet sie", "danken wir", "spricht er mit", "wohnt sie bei"),
    "Gen": ("gedenken wir", "wartet er wegen", "singt sie statt", "spielt das Kind"),
}
# The masculine and the feminine forms of the article and the adjective's ending.
_AGREEMENT = {
    "Nom": (("der", "e"), ("die", "e")),
    "Acc": (("den", "en"), ("die", "e")),
    "Dat": (("dem", "en"), ("der", "en")),
    "Gen": (("des", "en"), ("der", "en")),
}
_ADJECTIVES = (None, None, None, "alt", "jung", "neu", "freundlich", "bekannt")
_ENDINGS = ("", "im Garten", "in der Stadt", "am Bahnhof", "in Berlin", "auf dem Land")


def write_german_case(folder: Path, sizes: Mapping[str, int] = _SIZES) -> None:
    """Write the task's three files. They are the same each time."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(0)
    for split, size in sizes.items():
        cases = list(_GOVERNORS) * (size // len(_GOVERNORS))
        nouns = _NOUNS[split].split()
        write_examples(folder / f"{split}.tsv", [_example(case, nouns, chance) for case in cases])


def _example(case: str, nouns: Sequence[str], chance: random.Random) -> Example:
    feminine = chance.random() < 0.5
    article, ending = _AGREEMENT[case][feminine]
    noun = chance.choice(nouns) + ("in" if feminine else "s" if case == "Gen" else "")
    left = f"{chance.choice(_OPENINGS)} {chance.choice(_GOVERNORS[case])} {article}".split()
    if adjective := chance.choice(_ADJECTIVES):
        left.append(adjective + ending)
    return Example((*left, noun, *chance.choice(_ENDINGS).split(), "."), len(left), case)
