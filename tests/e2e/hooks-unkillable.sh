#!/usr/bin/env bash
# A process that SIGKILL does not end drains its node and lets its job go. One that is frozen in a
# cgroup of version 1 is such a process.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/hooks.sh
source "$HARNESS/hooks.sh"

own=$(sed -n 's/^[0-9]*:freezer://p' /proc/self/cgroup)
ice=/sys/fs/cgroup/freezer$own/${TOP##*/}
{ [[ -n $own ]] && mkdir "$ice" 2>/dev/null; } || skip "this test needs the freezer of cgroup v1"
thaw() {
  local status=$?
  echo THAWED >"$ice/freezer.state"
  xargs -r kill -KILL <"$ice/cgroup.procs" 2>/dev/null || true
  until_true rmdir "$ice"
  return "$status"
}
trap 'set +e; thaw; clean_up' EXIT

hook told 'echo "$SLURM_JOB_ID $SLURMD_NODENAME" >told.of'
start_cluster UnkillableStepTimeout=2 "UnkillableStepProgram=$WORK/told" KillWait=1
job=$(submit -w c1 --wrap 'sleep 1000 & echo $! >stuck.pid; wait')
await_file stuck.pid
cat stuck.pid >"$ice/cgroup.procs"
echo FROZEN >"$ice/freezer.state"
until_true prints FROZEN cat "$ice/freezer.state"
scancel "$job"
await "$job" CANCELLED
expect_output 'Kill task failed' reason_of_node c1
until_true prints "$job c1" cat told.of
expect_match 'DUE TO JOB NOT ENDING WITH SIGNALS' cat "slurm-$job.out"
