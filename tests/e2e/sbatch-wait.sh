#!/usr/bin/env bash
# sbatch --wait gives the exit status of a job that has left the queue before it could ask, or that
# has lost its node.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster MinJobAge=1

declare -A waiters
# stalled_sbatch NAME OPTION...: its job is held, and the job's id is in the file NAME.
stalled_sbatch() {
  sbatch --parsable --wait --hold -o /dev/null "${@:2}" >"$1" &
  waiters[$1]=$!
  await_file "$1"
  kill -STOP "${waiters[$1]}"
}
is_purged() { [[ $(try scontrol show job "$1") == *'Invalid job id'* ]]; }

stalled_sbatch good --wrap true
stalled_sbatch bad --wrap 'exit 7'
stalled_sbatch killed --wrap 'kill -KILL $$'
stalled_sbatch array --array=0-2 --wrap 'exit $((SLURM_ARRAY_TASK_ID == 1 ? 5 : 2))'
# The controller forgets whoever has asked already.
kill_daemon slurmctld
start_daemons
for name in "${!waiters[@]}"; do scontrol release "$(<"$name")"; done
for name in "${!waiters[@]}"; do until_true is_purged "$(<"$name")"; done
kill -CONT "${waiters[@]}"
expect_status 0 wait "${waiters[good]}"
expect_status 7 wait "${waiters[bad]}"
expect_status 1 wait "${waiters[killed]}"
expect_status 5 wait "${waiters[array]}"

sbatch -Q --wait --no-requeue -w c2 --wrap 'echo up >began; exec sleep 600' &
await_file began
scontrol update nodename=c2 state=down reason=test
expect_status 1 wait $!
