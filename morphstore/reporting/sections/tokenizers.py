"""Tokenizer statistics against scores."""

from morphstore.analysis import tokenizers
from morphstore.reporting import charts
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import estimate, is_clear, number
from morphstore.reporting.sections.context import Context, state
from morphstore.study.loading import command

_FLAGS = ("model", "store", "language", "pos", "feature", "nfc")
_WORDS = {"all": "All words", "targets": "Targets"}


def tokenizers_section(context: Context) -> Section | Missing:
    title, statistics = "Tokenizers", context.gathered.tokenizers
    tasks = tokenizers.by_task(context.scores, statistics) if len(statistics) else statistics
    if tasks.empty:
        if (context.scores["layers"] == "").all():
            return Missing(title, "It does not apply to the study's models.")
        cause = "The store has no tokenizer statistics for these tasks."
        return Missing(title, cause, command("tokenizers", context.gathered.study, _FLAGS))
    about = (
        "Fertility is the mean number of subwords in a word. Statistics are over a task's tokens. "
        "Tasks differ in much else, such as their number of classes, so a correlation is no cause."
    )
    section = Section("tokenizers", title, about)
    means, correlations = tokenizers.by_model(tasks), tokenizers.correlations(tasks)
    tested = correlations.query("words == 'targets' and statistic == 'fertility'")
    by_model = {row["model"]: row for row in tested.to_dict("records")}
    for model, own in means.groupby("model", sort=False):
        fertility = own.set_index("words")["fertility"]
        sentence = (
            f"{model} cuts a word into {number(fertility['all'], '.2f')} subwords, and a target "
            f"into {number(fertility['targets'], '.2f')}."
        )
        section.find("tokenizers", sentence)
        if row := by_model.get(model):
            verb = "correlate" if is_clear(row) else "do not clearly correlate"
            sentence = (
                f"In {model}, the targets' fertility and {context.metric} {verb} over tasks: "
                f"r = {estimate(row, 'r', '', '.2f')}."
            )
            state(section, "tokenizer_correlations", is_clear(row), sentence)
    if tasks["task"].nunique() > 1:
        shown = tasks.assign(panel=tasks["words"].map(_WORDS))
        titles = "Fertility (subwords per word)", context.axis
        drawn = charts.scatter(shown, "fertility", "score", titles, context.palette)
        section.plot("fertility", f"Fertility against {context.metric}. A mark is a task.", *drawn)
    section.table("tokenizers", "Tokenizer statistics, as means over tasks.", means)
    section.table(
        "tokenizer_correlations",
        f"Pearson correlations with {context.metric}, over tasks.",
        correlations,
    )
    section.table("tokenizers_by_task", "Tokenizer statistics and scores (%).", tasks)
    return section
