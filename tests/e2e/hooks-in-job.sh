#!/usr/bin/env bash
# With PrologFlags=RunInJob, Prolog and Epilog are inside the job's fences.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/hooks.sh
source "$HARNESS/hooks.sh"
# shellcheck source=tests/isolation/lib.sh
source "$HARNESS/../../isolation/lib.sh"
needs_cgroups
make_gpus
look='./can-open nvidia20{0,1} >>"$SLURM_JOB_ID.log"
cat /proc/self/cgroup >"$SLURM_JOB_ID.$SLURM_SCRIPT_CONTEXT"'
hook prolog "$look"'
sleep 300 >/dev/null 2>&1 &
echo $! >"$SLURM_JOB_ID.pid"
[ ! -e fail ]'
hook epilog "$look"
one_node 'CPUs=2 Gres=gpu:2' PrologFlags=RunInJob "Prolog=$WORK/prolog" "Epilog=$WORK/epilog"
echo "Name=gpu File=$DEV/nvidia[200-201]" >"$CLUSTER/gres.conf"
cgroup_conf Constrain{RAMSpace,Devices}=yes
start_daemons
is_gone() { ! grep -qs . "/proc/$(cat "$1.pid")/cmdline"; }

# What the prolog leaves in the background lasts as long as the job.
job=$(submit --gres=gpu:1 --wrap 'kill -0 "$(cat "$SLURM_JOB_ID.pid")"')
await "$job" COMPLETED
expect_output $'open EPERM\nopen EPERM' cat "$job.log"
expect_match "job_$job.0/step_prolog" cat "$job.prolog_slurmd"
expect_match "job_$job.0/step_epilog" cat "$job.epilog_slurmd"
is_gone "$job" || fail "the prolog's process outlived job $job"

touch fail
job=$(submit --no-requeue --wrap true)
await_empty
is_gone "$job" || fail "the failed prolog's process outlived job $job"
