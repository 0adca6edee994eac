"""The replication's results, as Markdown and CSV."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from morphstore.study.loading import flag
from replication import scores
from replication.claims import claims_table
from replication.running import Outcome
from replication.scales import shipped

PAGE = "replication.md"
_HEADINGS = {"distance": "mean absolute difference", "noise": "expected from seeds"}


def write(folder: Path, outcomes: Sequence[Outcome], published: pd.DataFrame | None) -> None:
    cells = pd.DataFrame() if published is None else scores.paired(outcomes, published)
    cells.to_csv(folder / "scores.csv", index=False)
    _joined(o.effects for o in outcomes).to_csv(folder / "effects.csv", index=False)
    absent = "--published was not given." if published is None else "None matches a published one."
    left_out = [name for name in shipped() if all(o.run.study != name for o in outcomes)]
    sections = {
        "Scores by layer, in percent": _scores(cells) if len(cells) else absent,
        "The first paper's figures": _markdown(claims_table(outcomes)),
        "Effects of masking, in percent": _markdown(_joined(o.groups for o in outcomes)),
        "Shapley values, in points": _values(outcomes),
        "What ran": _markdown(pd.DataFrame(map(_record, outcomes))),
        "Studies that did not run": ", ".join(f"`{name}`" for name in left_out),
    }
    text = "".join(f"\n## {title}\n\n{body}\n" for title, body in sections.items() if body)
    (folder / PAGE).write_text(f"# Replication\n{text}", "utf-8")


def _joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([table for table in tables if len(table)] or [pd.DataFrame()])


def _scores(cells: pd.DataFrame) -> str:
    return _markdown(scores.summary(cells).rename(columns=_HEADINGS).rename(columns=str.capitalize))


def _values(outcomes: Sequence[Outcome]) -> str:
    rows = [
        {"Task": task, "Model": outcome.model}
        | {
            row["player"]: "{points:z.1f} [{points_low:z.1f}, {points_high:z.1f}]".format_map(row)
            for row in own.to_dict("records")
        }
        for outcome in outcomes
        if len(outcome.values)
        for task, own in outcome.values.groupby("task")
    ]
    return _markdown(pd.DataFrame(rows))


def _record(outcome: Outcome) -> dict[str, object]:
    return {
        "Study": f"`{outcome.run.study}`",
        "Model": outcome.model,
        "Tasks": outcome.tasks,
        "Changed": " ".join(f"`{flag(name)} {value}`" for name, value in outcome.run.flags.items()),
        "Result": f"Not run. {outcome.obstacle}"
        if outcome.obstacle
        else f"{len(outcome.probes):,} probes",
    }


def _markdown(table: pd.DataFrame) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "| " + " | ".join(" ".join(t.split()).replace("|", r"\|") for t in texts) + " |"

    rows = [list(table.columns), ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(map(line, rows)) if len(table) else ""
