"""Times `morphstore tasks` on generated treebanks of rising size, and takes its peak memory.

As in real text, word frequencies follow Zipf's law, so the vocabulary keeps growing, and a form
can have several analyses. The largest treebank needs about 300 MB in the temporary folder.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from morphstore.api.treebanks import make_tasks

_POS = ("NOUN", "VERB", "ADJ", "NOUN", "PROPN", "ADP", "NOUN", "ADJ", "VERB", "PUNCT")
_CASES = ("Nom", "Gen", "Acc", "Nom", "Loc", "Dat", "Ins", "Gen")
_GENDERS = ("Masc", "Fem", "Neut", "Masc", "Fem", "Fem,Masc", "Masc")
_TENSES = ("Past", "Pres", "Fut")
_SHARES = {"train": 0.8, "dev": 0.1, "test": 0.1}


def write_treebank(folder: Path, words: int) -> int:
    """Return the number of distinct forms."""
    generator = np.random.default_rng(0)
    forms: set[int] = set()
    for split, share in _SHARES.items():
        left = round(words * share)
        with (folder / f"cs_zipf-ud-{split}.conllu").open("w", encoding="utf-8") as file:
            while left:
                length = min(left, int(generator.integers(2, 44)))
                ranks = generator.zipf(1.2, length).tolist()
                file.write(_sentence(ranks, generator.integers(2, size=length).tolist()))
                forms.update(ranks)
                left -= length
    return len(forms)


def _sentence(ranks: list[int], readings: list[int]) -> str:
    lines = [f"# text = {' '.join(f'slůvko{rank}' for rank in ranks)}"]
    for index, (rank, reading) in enumerate(zip(ranks, readings, strict=True)):
        if index == 3 and len(ranks) % 4 == 1:
            lines.append(f"4-5\tspojení{rank}" + "\t_" * 8)
        feats = (
            f"Case={_CASES[(rank // 10 + reading) % 8]}|Gender={_GENDERS[rank % 7]}|"
            f"Number={'Sing' if rank % 11 > 2 else 'Plur'}|Tense={_TENSES[rank % 3]}"
        )
        lines.append(
            f"{index + 1}\tslůvko{rank}\tlemma{rank // 3}\t{_POS[rank % 10]}\tX{rank % 997}\t"
            f"{feats}\t{index // 2}\t{'dep' if index else 'root'}\t_\tSpaceAfter=No"
        )
    return "\n".join(lines) + "\n\n"


def measure(folder: Path) -> tuple[int, float, float, int]:
    """Tasks, seconds on the clock and on the processor, and the peak of memory in bytes."""
    start, used = time.perf_counter(), time.process_time()
    made = int((make_tasks(folder, folder / "tasks")["status"] == "written").sum())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unit = 1 if sys.platform == "darwin" else 1024
    return made, time.perf_counter() - start, time.process_time() - used, peak * unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", type=int, nargs="*", default=[750_000, 1_500_000, 3_000_000])
    print("| Words | Forms | Tasks | Seconds | CPU seconds | Peak memory |\n" + "|---" * 6 + "|")
    for words in parser.parse_args().words:
        # A process for each size, so that each peak is its own.
        with (
            tempfile.TemporaryDirectory() as name,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            forms = write_treebank(Path(name), words)
            made, seconds, cpu, peak = pool.submit(measure, Path(name)).result()
        print(
            f"| {words:,} | {forms:,} | {made} | {seconds:.1f} | {cpu:.1f} | {peak / 1e6:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
