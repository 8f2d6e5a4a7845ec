#!/usr/bin/env bash
# sdiag's counts, under the labels that exporters match.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster

# Submitted, started, completed, cancelled, failed, pending and running.
jobs_counted() { sdiag | sed -nE 's/^Jobs [a-z]+: +//p' | xargs; }
figure() { sdiag | sed -nE "s/^\t?$1: +//p" | sed -n "${2:-1}p"; }
column() { sdiag "$1" | sed -nE "/REQUEST_/s/.*$2 *([0-9]+).*/\1/p"; }

expect_output '0 0 0 0 0 0 0' jobs_counted
sbatch -W -a 1-3 --wrap true >/dev/null
expect_status 1 sbatch -Q -W --wrap false
scancel "$(submit -H -a 1-2 --wrap true)"
lost=$(submit --no-requeue -w c2 --wrap 'sleep 600')
await "$lost" RUNNING
scontrol update nodename=c2 state=down reason=test
await "$(submit -t 60 -n 4 --wrap 'sleep 600')" RUNNING
submit -H -a 1-5 --wrap true >/dev/null
expect_output '13 6 4 2 1 5 1' jobs_counted
(($(figure 'Total cycles') > 0 && $(figure 'Max cycle') >= $(figure 'Mean cycle'))) ||
  fail "the passes are not counted"
expect_match $'^\tREQUEST_SUBMIT_BATCH_JOB {16}\\( 4003\\) count:6 {6}ave_time:[0-9]' sdiag
for label in 'Server thread count' 'Agent queue size' 'DBD Agent queue size' $'\tLast cycle' \
  $'\tCycles per minute' $'\tDepth Mean' $'\tTotal backfilled heterogeneous job components'; do
  expect_match "^$label: +[0-9]+$" sdiag
done

column -a count: | sort -cnr
column -i '\(' | sort -cn
column -t total_time: | sort -cnr
column -T ave_time: | sort -cnr

expect_output 'Reset scheduling statistics' sdiag --reset
expect_output '0 0 0 0 0 5 1' jobs_counted
expect_output 2035 column -i '\('
kill_daemon slurmctld
start_daemons
expect_output '0 0 0 0 0 5 1' jobs_counted
expect_error yaml sdiag --yaml
