"""Running a study with the executor that it asks for."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from morphstore import interrupts, progress
from morphstore.games.game import parse
from morphstore.learners.conditions import SETTINGS
from morphstore.progress import Advance, counted, log
from morphstore.query import best
from morphstore.run import erasing, sharding
from morphstore.run.executors import dispatch, failures
from morphstore.run.executors.cluster import Cluster
from morphstore.run.executors.here import register, run_here
from morphstore.run.plan import Work, plan_sweep
from morphstore.run.preflight import announce, announce_erasers, check_feasible, judges
from morphstore.run.rows.extraction import Extractor
from morphstore.store.files import UnusableError
from morphstore.store.root import Store
from morphstore.study import recorded
from morphstore.study.coalitions import warn_of_absent_players
from morphstore.study.erasing import Erasable
from morphstore.study.grid import Grid, pair_up
from morphstore.study.models import Learners
from morphstore.study.selection import tasks_by_grid
from morphstore.study.settings import Study
from morphstore.tasks.task import Task
from morphstore.tasks.trees import keep_trees


@dataclass
class Execution:
    study: Study
    store: Store
    crew: Cluster | None
    failed: list[failures.Failure] = field(default_factory=list)
    tried: set[tuple[str, str]] = field(default_factory=set)

    @cached_property
    def tasks(self) -> list[list[Task]]:
        """By grid, and of every shard."""
        return tasks_by_grid(self.study)

    def grids(self) -> list[Grid]:
        """Those of its shard."""
        tasks = sharding.own_tasks(self.tasks, self.study)
        learners = Learners(self.study, self.store.catalog, False, cache(self._fastest_precision))
        return Erasable(self.study, self.store).attached(pair_up(self.study, tasks, learners)[0])

    def decided(self, grids: Sequence[Grid]) -> list[Grid]:
        return [best.decide(grid, self.store) for grid in grids]

    def sweep(self, grids: Sequence[Grid]) -> tuple[list[Work], list[Grid]]:
        """Train what the ledger lacks, unless it is a dry run. Return the plan and the grids, with
        their `best` decided."""
        study, store = self.study, self.store
        grids = self.decided(grids)
        work = plan_sweep([*best.trials(grids), *grids], store)
        announce(work, training=True)
        fits = erasing.fits_of(grids, work)
        rows = erasing.plan_rows(fits, store)
        announce_erasers(rows, sum(map(len, fits.values())))
        warn_of_absent_players(dict.fromkeys((g.task, n) for g in grids for n in g.study.shapley))
        if study.dry_run:
            return work, grids
        check_feasible([*rows, *work], study, store, training=True)
        for task in {g.task for g in grids for n in g.study.shapley if parse(n).needs_trees}:
            store.create()
            keep_trees(task, store.statistics)
        with suppress(UnusableError):  # as in `run`
            recorded.note(grids, store)
        for setting in [n for n in SETTINGS if any(n in grid.undecided for grid in grids)]:
            log.info(f"Choosing the best {setting.removesuffix('s')}.")
            ready = (grid for grid in grids if grid.undecided[:1] == [setting])
            self.run(plan_sweep(best.trials(ready, 1), store), training=True)
            grids = self.decided(grids)
            work = plan_sweep([grid for grid in grids if not grid.undecided], store)
            check_feasible(work, study, store, training=True)  # the first plan had stand-ins
        if self.extract(rows):
            work = plan_sweep([grid for grid in grids if not grid.undecided], store)
        self.run(self._equipped(work, fits), training=True)
        return work, grids

    def extract(self, rows: Sequence[Work]) -> bool:
        """Store those that erasers are fitted to. Return whether any were lacking."""
        if lacking := any(work.encode for work in rows):
            self.run(rows, training=False)
        else:
            for work in rows:
                register(work, self.store)
        return lacking

    def _equipped(self, plan: Sequence[Work], fits: erasing.Fits) -> list[Work]:
        """A judge that could not get its rows is left out, since its failure is known."""
        failed = {(own.task, own.label) for own in self.failed}
        lacking = {j for j in fits for g in fits[j].values() if (g.task.name, g.label) in failed}
        whole = {judge: own for judge, own in fits.items() if judge not in lacking}
        return erasing.equipped([w for w in plan if w.learner not in lacking], whole, self.store)

    def run(self, plan: Sequence[Work], training: bool) -> None:
        start, study, store = time.monotonic(), self.study, self.store
        busy = [work for work in plan if work.encode or work.pending]
        self.tried.update((work.task.name, work.label) for work in busy)
        done: Counter[str] = Counter()

        def counting(noun: str, bar: Advance, amount: int) -> None:
            done[noun] += amount
            bar(amount)

        with (
            progress.bar("Encoding rows", sum(work.encode for work in plan)) as rows,
            progress.bar(
                "Judging" if judges(plan) else "Training probes", sum(work.probes for work in plan)
            ) as probes,
        ):
            encoded, trained = partial(counting, "row", rows), partial(counting, "probe", probes)
            extractor = Extractor(store, study.device, study.threads, encoded)
            with suppress(UnusableError):  # finished work is read from a read-only store too
                for work in (work for work in plan if not (work.encode or work.pending)):
                    register(work, store)
                    extractor.record_pieces(work.task, work.learner, runs_model=False)
            if self.crew:
                for work in busy:
                    register(work, store)
                found = dispatch.dispatch(busy, self.crew, encoded, trained)
            else:
                found = run_here(busy, study, store, extractor, trained)
            for number, error in found:
                failure = failures.Failure(busy[number].task.name, busy[number].label, error)
                self.failed.append(failure)
                if len(self.tried) > 1:
                    cause = failure.cause.splitlines()[-1]
                    log.warning(f"{failure.task} with {failure.label} failed: {cause}")
        text = f" and trained {counted(done['probe'], 'probe')}" if training else ""
        text = f"Encoded {counted(done['row'], 'row')}{text}"
        text = f"Judged {counted(done['probe'], 'condition')}" if judges(plan) else text
        log.info(f"{text} in {time.monotonic() - start:.1f} s.")

    def _fastest_precision(self) -> str:
        """For a model that is new to the store. Shards must agree, or they would split a study."""
        study = self.study
        if self.crew:
            own = "float32" if study.dry_run else dispatch.fastest_precision(self.crew)
        else:
            from morphstore.encoders.precision import fastest_precision

            own = fastest_precision(study.device)
        if not study.shard or study.dry_run:
            return own
        self.store.create()
        question = ["precision", sorted({m for grid in study.grids for m in grid.model})]
        return str(self.store.catalog.agree(question, {"precision": own})["precision"])


@contextmanager
def executing(study: Study, store: Store) -> Iterator[Execution]:
    """It ends with an error that lists the tasks that failed, if any did."""
    with interrupts.unwinding():
        if study.has_workers:
            with closing(Cluster(study)) as crew:
                yield (execution := Execution(study, store, crew))
        else:
            yield (execution := Execution(study, store, None))
    failures.raise_any(execution.failed, len(execution.tried))
