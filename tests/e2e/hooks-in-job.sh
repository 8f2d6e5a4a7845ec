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
hook prolog '[ "$SLURMD_NODENAME" = n1 ] || { '"$(gate n2.gate)"'; exit; }
'"$look"'
sleep 300 >/dev/null 2>&1 &
echo $! >"$SLURM_JOB_ID.pid"
[ ! -e fail ]'
hook epilog '[ "$SLURMD_NODENAME" = n1 ] || exit 0
'"$look"'
kill -0 "$(cat "$SLURM_JOB_ID.pid")" && touch "$SLURM_JOB_ID.seen"
printf -v large "%50000000s" x
echo ${#large} >"$SLURM_JOB_ID.large"'
one_node 'CPUs=2 Gres=gpu:2' PrologFlags=RunInJob "Prolog=$WORK/prolog" "Epilog=$WORK/epilog"
sed -i 's/Nodes=n1 /Nodes=n[1-2] /; $a NodeName=n2 NodeAddr=127.0.0.12 CPUs=2 RealMemory=800' "$SLURM_CONF"
echo "NodeName=n1 Name=gpu File=$DEV/nvidia[200-201]" >"$CLUSTER/gres.conf"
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

# It stays while the job has no run on n1, and waits for n2's prolog.
touch n2.gate
job=$(submit -N2 --wrap 'kill -0 "$(cat "$SLURM_JOB_ID.pid")"')
until_true sh -c "drover why $job | grep 'Prolog on n2'"
restart_agent
sbatch -Q -W -w n1 --wrap true
rm n2.gate
await "$job" COMPLETED

touch fail
job=$(submit -w n1 --no-requeue --wrap true)
await_empty
is_gone "$job" || fail "the failed prolog's process outlived job $job"
