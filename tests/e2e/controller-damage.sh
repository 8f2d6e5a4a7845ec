#!/usr/bin/env bash
# A controller that has lost state says so, and what to do. A removed node keeps no job running.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
echo 'optional spank.so' >"$CLUSTER/plugstack.conf"
start_cluster
expect_match 'plugstack.conf:1: spank.so is not in effect' cat "$CLUSTER/log/slurmctld.log"

job=$(submit -w c1 --no-requeue --wrap 'echo $$ >removed.pid; exec sleep 600')
await_file removed.pid
kill_daemon slurmctld
sed -i 's/c\[1-2\]/c2/; s/\[11-12\]/12/' "$SLURM_CONF"
start_daemons
await "$job" NODE_FAIL
until_true has_ended "$(<removed.pid)"

job=$(submit --wrap 'echo $$ >forgotten.pid; exec sleep 600')
await_file forgotten.pid
expect_output RUNNING sacct -nXP -j "$job" -o State
kill_daemon slurmctld
mv "$CLUSTER"/state/log-* .
expect_error 'restore the log' start_daemons
expect_error 'restore the log' start_daemons
cp log-* "$CLUSTER/state"
start_daemons
expect_output RUNNING squeue -h -j "$job" -o %T

kill_daemon slurmctld
truncate -s 200 "$CLUSTER"/state/log-*
expect_error "touch $CLUSTER/state/accept-loss" start_daemons
touch "$CLUSTER/state/accept-loss"
start_daemons
until_true has_ended "$(<forgotten.pid)"
[[ ! -e $CLUSTER/state/accept-loss ]] || fail "the consent would hold for the next loss too"

kill_daemon slurmctld
rm -f "$CLUSTER"/state/history.db-*
echo garbage >"$CLUSTER/state/history.db"
expect_error 'move it and its -wal file aside' start_daemons
rm "$CLUSTER"/state/history.db*
start_daemons
