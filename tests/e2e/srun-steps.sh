#!/usr/bin/env bash
# How srun shapes a step from its options and its job, and waits for other steps.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster

# placed OPTION...: the node of each task, in task order.
placed() { srun -Q -l "$@" printenv SLURMD_NODENAME | sort -n | cut -d' ' -f2 | paste -sd' '; }
export -f placed
in_job() { salloc -Q -N2 --ntasks-per-node=2 -c2 bash -c '"$@"' - "$@"; }

expect_output 'c1 c1 c2 c2' in_job placed
expect_output 'c1 c1' in_job placed -N1
expect_output 'c1 c2' in_job placed -n2
expect_output 'c2' in_job placed -N1 -n1 -r1
expect_output 'c2' in_job placed -n1 -x c1
expect_error "no node of the job meets 'big'" in_job srun -N1 -C big true
expect_output 'c1 c2' in_job placed -n2 -C small
expect_match '^srun: note: --qos is for a new job' script -qec 'salloc -Q srun -q normal true' /dev/null </dev/null
expect_output '' script -qec 'salloc -Q srun -Q -q normal true' /dev/null </dev/null
expect_output 'c1 c2' in_job placed --external-launcher --ntasks-per-node=1 --ntasks=2 --mpi=none --cpu-bind=none
expect_output 'c2 c1 c2' placed -m arbitrary -w c2,c1,c2
await_empty # srun may return before its job has left c1.
expect_output 'c1 c1' placed --exclusive -c3
printf 'c2*2 # twice\n' >hosts
SLURM_HOSTFILE=hosts expect_output 'c2 c2' placed -m arbitrary
expect_output $'2\n2' in_job srun -N1 -n1 printenv SLURM_CPUS_PER_TASK SLURM_CPUS_ON_NODE
expect_output "srun: warning: can't run 1 processes on 2 nodes, setting nnodes to 1
exit 0" try in_job srun -n1 true

expect_error 'Only allocated 2 nodes asked for 3' in_job srun -N3 true
expect_error 'More processors requested than permitted' in_job srun -n9 true
expect_error 'Unable to confirm allocation for job 99: Invalid job id specified' srun --jobid=99 true
expect_error 'Unable to allocate resources: Invalid partition name specified' srun -p nope true
expect_output $'true x\ntrue x' srun --prolog=echo --epilog=echo true x

job=$(salloc --no-shell -n1 2>&1 | awk '/Granted/ {print $NF}')
srun --jobid="$job" sh -c 'echo >holding; until [ -e finish ]; do sleep 0.05; done' &
holder=$!
await_file holding
expect_output "$job" srun --jobid="$job" --overlap printenv SLURM_JOB_ID
expect_error "Unable to create step for job $job: Requested nodes are busy" srun --jobid="$job" -I true

srun --jobid="$job" touch never 2>abandoned &
until_true grep -q 'step creation temporarily disabled' abandoned
kill -TERM $!
expect_status 1 wait $!
expect_match 'Cancelled pending job step with signal 15' cat abandoned

srun --jobid="$job" echo second >out 2>waiting &
until_true grep -q 'step creation temporarily disabled' waiting
touch finish
wait "$holder"
wait $!
expect_output second cat out
[[ ! -e never ]] || fail "an abandoned step ran"
scancel "$job"
expect_error "Slurm job $job has expired" srun --jobid="$job" true

srun -H true 2>held &
until_true grep -q 'queued and waiting' held
kill -INT $!
expect_status 1 wait $!
await_empty

# A signal that comes while the controller's answer is on its way leaves no job behind.
holds_sigterm() { grep -qE '^SigBlk:.*[4-7c-f]...$' "/proc/$1/status" && [[ $(readlink "/proc/$1/fd/"*) == *signalfd* ]]; }
kill -STOP "$(daemon_pid slurmctld)"
srun sleep 600 2>/dev/null &
until_true holds_sigterm $!
kill -TERM $!
kill -CONT "$(daemon_pid slurmctld)"
expect_status 1 wait $!
PATIENCE=5 await_empty
