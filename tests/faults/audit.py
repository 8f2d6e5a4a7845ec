"""Compares the history with what the jobs really did. It reads four files of the working folder:

accepted  NAME ID OPTION...        for each sbatch that returned
deeds     what job.sh wrote
history   sacct's rows, with every attempt and step
excuses   what the test did that may cost a job its run:
            cancel ID                scancel was asked to end it
            run JOB.ATTEMPT.STEP     that run's supervisor was killed
            launch NODE              runs that had not begun may have been lost there
            node NODE                the node may have been given up
            timeout ID               it was meant to reach its time limit
"""

import re
import sys
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

Deed = namedtuple("Deed", "what name task job attempt step node code")
Row = namedtuple("Row", "name shown job attempt state exit start end tasks nodes")
ENDS = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL"}


def lines(name):
    return Path(name).read_text().splitlines()


def task_of(row):
    return row.shown.partition("_")[2] or "-"


def nodes_of(row):
    return ["n1", "n2"] if "[" in row.nodes else row.nodes.split(",")


def read_history():
    """Gives each attempt's row, and its steps by their names."""
    attempts = []
    for line in lines("history"):
        row = Row(*line.split("|"))
        row = row._replace(state=row.state.split()[0])
        if "." in row.job:
            attempts[-1][1][row.job.partition(".")[2]] = row
        else:
            attempts.append((row, {}))
    return [(row, steps) for row, steps in attempts if row.name != "everything"]


class Audit:
    def __init__(self):
        self.accepted = {name: rest for name, *rest in map(str.split, lines("accepted"))}
        self.deeds = [Deed(*line.split()) for line in lines("deeds")]
        self.excuses = set(lines("excuses"))
        self.attempts = read_history()
        self.by_run = defaultdict(list)
        for deed in self.deeds:
            self.by_run[deed.job, deed.attempt, deed.step].append(deed)

    def did(self, what, row, step):
        return [deed for deed in self.by_run[row.job, row.attempt, step] if deed.what == what]

    def was_hit(self, row, step, nodes):
        begun = {deed.node for deed in self.did("begin", row, step)}
        return f"run {row.job}.{row.attempt}.{step}" in self.excuses or any(
            f"node {node}" in self.excuses
            or (node not in begun and f"launch {node}" in self.excuses)
            for node in nodes
        )

    def check_runs(self):
        begun = Counter(
            (deed.name, deed.task, deed.attempt, deed.step, deed.step != "batch" and deed.node)
            for deed in self.deeds
            if deed.what == "begin"
        )
        yield from (f"ran {count} times: {run}" for run, count in begun.items() if count > 1)
        known = {(row.job, row.attempt, step) for row, steps in self.attempts for step in steps}
        ran = {(deed.job, deed.attempt, deed.step) for deed in self.deeds}
        yield from (f"ran, and is not in the history: {run}" for run in ran - known)

    def check_jobs(self):
        rows = defaultdict(list)
        for row, _ in self.attempts:
            rows[row.name].append(row)
        for name, own in rows.items():
            if len({row.shown.partition("_")[0] for row in own}) > 1:
                yield f"made twice: {own}"
            if name not in self.accepted and len(own) > 1:
                yield f"an srun was requeued: {own}"
        for name, (job, *options) in self.accepted.items():
            size = re.search(r"--array=1-(\d+)", " ".join(options))
            for task in map(str, range(1, int(size[1]) + 1)) if size else ["-"]:
                own = [row for row in rows[name] if task_of(row) == task]
                own.sort(key=lambda row: int(row.attempt))
                if not own or own[0].shown.partition("_")[0] != job:
                    yield f"an accepted job was lost: {job}, task {task}"
                else:
                    yield from self.check_sequence(job, "--no-requeue" not in options, own)

    def check_sequence(self, job, requeues, rows):
        if [int(row.attempt) for row in rows] != list(range(len(rows))):
            yield f"an attempt is missing or there twice: {rows}"
        if any(row.state != "NODE_FAIL" or not requeues for row in rows[:-1]):
            yield f"requeued for no reason: {rows}"
        if rows[-1].state == "NODE_FAIL" and requeues and f"cancel {job}" not in self.excuses:
            yield f"not requeued: {rows}"

    def is_true(self, row):
        is_batch = row.name in self.accepted
        step = "batch" if is_batch else "0"
        codes = [deed.code for deed in self.did("end", row, step)]
        hit = self.was_hit(row, step, nodes_of(row))
        # An srun that has lost a task may give its job back before the controller hears of the loss.
        if hit and not is_batch and row.state in ("FAILED", "CANCELLED"):
            return True
        if row.state in ("COMPLETED", "FAILED"):
            code = row.exit.partition(":")[0]
            whole = codes == [code] * (1 if is_batch else len(nodes_of(row)))
            return whole and row.exit == f"{code}:0" and (code == "0") == (row.state == "COMPLETED")
        if row.state == "NODE_FAIL":
            return hit
        if row.state == "TIMEOUT":
            return f"timeout {row.job}" in self.excuses and not codes
        return row.state == "CANCELLED" and f"cancel {row.job}" in self.excuses and not codes

    def check_states(self):
        for row, steps in self.attempts:
            if not self.is_true(row):
                yield f"untrue: {row}, after {self.did('end', row, 'batch')}"
            for name, step in [("", row), *steps.items()]:
                if step.state not in ENDS or (step.start.isdigit() and step.start > step.end):
                    yield f"never ended, or before it began: {step}"
                if not name.isdigit():
                    continue
                ended = len(self.did("end", row, name))
                if step.state == "COMPLETED" and ended != int(step.tasks):
                    yield f"untrue: {step}, since {ended} tasks ended"
                undisturbed = row.state in ("COMPLETED", "FAILED") and not self.was_hit(
                    row, name, nodes_of(step)
                )
                if step.state != "COMPLETED" and undisturbed:
                    yield f"failed for no reason: {step}"


def main():
    audit = Audit()
    findings = [*audit.check_runs(), *audit.check_jobs(), *audit.check_states()]
    print("\n".join(findings[:20]), file=sys.stderr, end="\n" if findings else "")
    states = Counter(row.state for row, _ in audit.attempts)
    print(f"{len(audit.accepted)} jobs accepted; attempts: {dict(sorted(states.items()))}")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())
