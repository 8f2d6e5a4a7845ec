#!/usr/bin/env bash
# The controller is killed again and again under a stream of submissions. No sbatch fails, each job
# runs exactly once, and the history has each once.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster

submit_until_told() {
  # shellcheck disable=SC2016
  until [[ -e stop ]]; do submit -o /dev/null --wrap 'echo $SLURM_JOB_ID >>ran' >>accepted || return; done
}
has_more_than() { (($(wc -l <accepted) > $1)); }

touch accepted
submit_until_told &
first=$!
submit_until_told &
second=$!
for victim in slurmctld c1 slurmctld slurmctld c1 slurmctld; do
  until_true has_more_than $(($(wc -l <accepted) + 5))
  kill_daemon "$victim"
  start_daemons
done
touch stop
wait "$first" || fail "an sbatch failed"
wait "$second" || fail "an sbatch failed"
await_empty
expect_equal "$(sort accepted)" "$(sort ran)" "the jobs that ran are not those that were accepted"
expect_equal "$(sort accepted | sed 's/$/|COMPLETED/')" "$(sacct -nXP -S now-1day -o JobID,State | sort)"

# A history that is lost is made again from the log.
kill_daemon slurmctld
rm "$CLUSTER"/state/history.db*
start_daemons
expect_equal "$(sort accepted)" "$(sacct -nXP -S now-1day -o JobID | sort)"
