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
hook epilog "$look"'
kill -0 "$(cat "$SLURM_JOB_ID.pid")" && touch "$SLURM_JOB_ID.seen"
printf -v large "%50000000s" x
echo ${#large} >"$SLURM_JOB_ID.large"'
one_node 'CPUs=2 Gres=gpu:2' PrologFlags=RunInJob "Prolog=$WORK/prolog" "Epilog=$WORK/epilog"
echo "Name=gpu File=$DEV/nvidia[200-201]" >"$CLUSTER/gres.conf"
cgroup_conf Constrain{RAMSpace,SwapSpace,Devices}=yes
start_daemons
is_gone() { ! grep -qs . "/proc/$(cat "$1.pid")/cmdline"; }

# What the prolog leaves in the background lasts through the epilog. The job's memory limit is
# not theirs.
job=$(submit --mem=1 --gres=gpu:1 --wrap 'kill -0 "$(cat "$SLURM_JOB_ID.pid")"')
await "$job" COMPLETED
expect_output $'open EPERM\nopen EPERM' cat "$job.log"
expect_match "job_$job.0.hooks/step_prolog" cat "$job.prolog_slurmd"
expect_match "job_$job.0.hooks/step_epilog" cat "$job.epilog_slurmd"
expect_output 50000000 cat "$job.large"
[[ -e $job.seen ]] || fail "the prolog's process was gone before the epilog"
is_gone "$job" || fail "the prolog's process outlived job $job"

touch fail
job=$(submit --no-requeue --wrap true)
await_empty
is_gone "$job" || fail "the failed prolog's process outlived job $job"
