#!/usr/bin/env bash
# task/affinity binds tasks, also without root or cgroups.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
(($(nproc) >= 2)) || skip "this test needs two CPUs"
start_cluster
expect_match 'lacks support for cpu binding' try srun --cpu-bind=cores true
expect_output 'exit 0' try srun --ntasks-per-core=1 true
drover down --dir "$CLUSTER" >/dev/null
start_cluster TaskPlugin=task/affinity

show='echo $SLURM_PROCID $(grep Cpus_allowed_list /proc/self/status | cut -f2)'
# srun may return before its CPUs are free, and the next job would then get others.
masks() { srun -N1 "$@" sh -c "$show" | sort | cut -d' ' -f2 | xargs && await_empty; }
await_empty
read -r first second <<<"$(masks -n2)"
[[ $first =~ ^[0-9]+$ && $second =~ ^[0-9]+$ && $first != "$second" ]] || fail "got $first $second"
expect_output "$second $first" masks -n2 "--cpu-bind=map_cpu:$second,$first"
expect_output "$(sh -c "$show")" masks -n1 --cpu-bind=none
expect_error 'CPU binding outside of job step allocation' srun "--cpu-bind=map_cpu:$second" true
expect_match '^cpu-bind=MASK - c1, task  1  1 \[[0-9]+\]: mask 0x[0-9a-f]+ set$' \
  try srun -wc1 -n2 --cpu-bind=verbose,cores true
expect_match '^quiet,mask_cpu:0x[0-9A-F]+ quiet mask_cpu:$' \
  srun sh -c 'echo $SLURM_CPU_BIND $SLURM_CPU_BIND_VERBOSE $SLURM_CPU_BIND_TYPE'

await_empty
sbatch -Q -W -o batch --wrap "$show" >/dev/null
expect_output "0 $first" cat batch

# An inner job has other CPUs, to which the outer step's masks do not apply.
inner=$(srun -wc1 sh -c 'unset SLURM_JOB_ID SLURM_JOBID; exec srun -wc1 sh -c "$1"' - "$show")
[[ $inner =~ ^0\ [0-9]+$ && $inner != "0 $first" ]] || fail "the inner job got $inner"

# Whatever is asked for, a cluster that is not root's can have no fence.
if ((EUID != 0)); then
  echo ConstrainRAMSpace=yes >"$CLUSTER/cgroup.conf"
  kill_daemon c1 TERM
  start_daemons
  until_true sh -c 'sinfo -hR -o %E | grep -q "does not run as root"'
fi
