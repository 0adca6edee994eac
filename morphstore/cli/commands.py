"""Every command's help, apart from its code, so that listing them imports none of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    name: str
    function: str  # MODULE:NAME, within this package
    summary: str
    examples: tuple[str, ...]  # what follows the command's name


COMMANDS = (
    Command(
        "demo",
        "demo:demo",
        "Find where a real model reads the case of German nouns. Takes a few minutes.",
        ("--out my-demo",),
    ),
    Command(
        "fetch",
        "downloads:fetch",
        "Download the papers' tasks, treebanks or models. Prints each one's folder.",
        ("morphology-probes UD_French-Sequoia", "--model FacebookAI/xlm-roberta-base"),
    ),
    Command(
        "tasks",
        "treebanks:tasks",
        "Sample every feasible task from treebanks. Says why the others fail.",
        ("UD_German-GSD --out tasks", "UD_German-GSD --out nouns --pos NOUN --feature Case"),
    ),
    Command(
        "audit",
        "audits:audit",
        "Check tasks for imbalance, overlap and repeats. Also scores them with no model.",
        ("tasks",),
    ),
    Command(
        "tokenizers",
        "tokenizers:tokenizers",
        "Measure how tokenizers cut words. This loads no weights.",
        ("tasks --model FacebookAI/xlm-roberta-base",),
    ),
    Command(
        "extract",
        "studies:extract",
        "Run the model, and store its vectors. A row is one word's, at every layer.",
        ("tasks --perturb paper --dry-run", "tasks --model FacebookAI/xlm-roberta-base"),
    ),
    Command(
        "sweep",
        "studies:sweep",
        "Train probes, and print their scores. Whatever the store has is reused.",
        (
            "tasks --layers mix,each --out probes.csv",
            "tasks --model FacebookAI/xlm-roberta-base,chlstm",
            "tasks --shapley sides",
        ),
    ),
    Command(
        "judge",
        "judgements:judge",
        "Ask a model which sentence of each minimal pair it prefers.",
        (
            "tasks --model FacebookAI/xlm-roberta-base",
            "tasks --shapley sides",
        ),
    ),
    Command(
        "results",
        "results:results",
        "List the stored results. Flags only filter.",
        ("--out probes.csv", "tasks/case_noun --by pieces", "--language German --examples"),
    ),
    Command(
        "shapley",
        "studies:shapley",
        "Print the Shapley values of a sweep. The default game is positions.",
        ("tasks --shapley sides",),
    ),
    Command(
        "transfer",
        "transfer:transfer",
        "Train on each language, and test on the others. They must have the same feature.",
        ("tasks --feature Case",),
    ),
    Command(
        "compare",
        "comparisons:compare",
        "Test the differences between models or settings. Reads stored results alone.",
        (
            "tasks --model FacebookAI/xlm-roberta-base --against chlstm",
            "tasks --layers each --against layers=mix",
        ),
    ),
    Command(
        "report",
        "reports:report",
        "Write an HTML report with figures and tables. Reads stored results alone.",
        ("--out report", "tasks --language German"),
    ),
    Command(
        "predict",
        "predictions:predict",
        "List a probe's test errors, export it, or apply it.",
        (
            "tasks/case_noun/German --errors",
            "tasks/case_noun/German --export probe",
            "probe --input sentences.txt",
        ),
    ),
    Command(
        "doctor",
        "diagnosis:doctor",
        "Say what is installed, and what would run.",
        ("--store morphstore.zarr",),
    ),
)

STORE_COMMANDS = (
    Command(
        "ls",
        "stores:ls",
        "Show what takes the space. Lists each model's rows and each task's results.",
        ("--by-task",),
    ),
    Command("verify", "stores:verify", "Check every checksum.", ("--repair",)),
    Command(
        "prune",
        "stores:prune",
        "Remove the rows that match every flag. Results always stay.",
        ("--older-than 30d --dry-run", "--max-size 100GB"),
    ),
    Command(
        "export",
        "stores:export",
        "Write a study's results, without rows, to one file.",
        ("tasks --out results.zip",),
    ),
    Command(
        "import",
        "stores:import_",
        "Merge exported results into a store.",
        ("results.zip --store other.zarr",),
    ),
)
