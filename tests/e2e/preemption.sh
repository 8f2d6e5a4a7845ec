#!/usr/bin/env bash
# What preemption does to real processes, and what the commands say of it.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster PreemptType=preempt/partition_prio PreemptMode=SUSPEND,GANG \
  'PartitionName=cheap Nodes=c1 PreemptMode=CANCEL' \
  'PartitionName=graceful Nodes=c1 PreemptMode=CANCEL GraceTime=600' \
  'PartitionName=spare Nodes=g1 PreemptMode=CANCEL' \
  'PartitionName=pressing Nodes=g1 PriorityTier=5' \
  'PartitionName=urgent Nodes=c1 PriorityTier=5' \
  'PartitionName=crowded Nodes=c2 OverSubscribe=FORCE:2'
expect_output $'GraceTime=600\nPreemptMode=CANCEL' field partition graceful GraceTime PreemptMode

victim=$(submit -p cheap -c8 --wrap 'echo up; sleep 100')
await_file "slurm-$victim.out"
srun -Q -p urgent true
await "$victim" PREEMPTED
expect_match "JOB $victim ON c1 CANCELLED AT .* DUE TO PREEMPTION" cat "slurm-$victim.out"
await_record "$victim"
expect_output PREEMPTED sacct -nXP -j "$victim" -o state

# A job that heeds the notice ends the grace time early.
cat >heed <<'END'
trap 'echo saved; exit' TERM
echo up
while sleep 0.1 || true; do :; done
END
victim=$(submit -p graceful -c8 --wrap 'srun bash heed')
await_file "slurm-$victim.out"
srun -Q -p urgent true
await "$victim" PREEMPTED
expect_match '^saved$' cat "slurm-$victim.out"

# A later component preempts in its second partition.
blocker=$(submit -p crowded --exclusive --mem=0 --wrap 'sleep 100')
victim=$(submit -p spare --exclusive --wrap 'sleep 100')
await "$victim" RUNNING
sbatch -W -Q -p urgent : -p crowded,pressing --wrap true
await "$victim" PREEMPTED
scancel "$blocker"
await_empty

# shellcheck disable=SC2016
victim=$(submit -w c1 -c8 --wrap 'echo $$ >pid; exec sleep 100')
await_file pid
is_stopped() { grep -q '^State:.T' "/proc/$(<pid)/status"; }
is_going() { ! is_stopped; }
urgent=$(submit -p urgent --wrap 'sleep 100')
await "$urgent" RUNNING
await "$victim" SUSPENDED
until_true is_stopped
kill_daemon slurmctld
start_daemons
in_state "$victim" SUSPENDED
scancel "$urgent"
await "$victim" RUNNING
until_true is_going

for _ in 1 2 3; do last=$(submit -p crowded -c8 --mem=100 --wrap 'sleep 100'); done
await "$((last - 1))" RUNNING
expect_output $'R\nR\nPD' squeue -h -p crowded -S i -o %t
scontrol update PartitionName=crowded OverSubscribe=FORCE:3
await "$last" RUNNING
