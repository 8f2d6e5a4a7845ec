#!/usr/bin/env bash
# Heterogeneous jobs: their ids and variables, their steps, and what their components do together.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster SchedulerParameters=requeue_delay=0
states() { squeue -h -t all -S i -j "$1" -o %T | xargs; }
in_states() { [[ $(states "$1") == "$2" ]]; }

sbatch -Q -W -n1 : -n1 -o wrapped.out --wrap 'echo text'
SBATCH_OUTPUT=other.out sbatch -Q -W -n1 : -n1 -o wrapped.out --open-mode=append --wrap 'echo more'
expect_output $'text\nmore' cat wrapped.out
expect_output '' script -qec 'sbatch -Q -W -o a.out : -o b.out --wrap true' /dev/null </dev/null
expect_match "note: 'b.out' is not used" script -qec 'sbatch -W -o a.out : -o b.out --wrap true' /dev/null </dev/null
await_empty

cat >job.sh <<'END'
#!/bin/bash
#SBATCH -J pair -t 5 -n1 -c2 -w c1
#SBATCH hetjob
#SBATCH -p gpu -N2 -n2 --gres=gpu:1
echo "$SLURM_HET_SIZE $SLURM_JOB_NODELIST $SLURM_JOB_NODELIST_HET_GROUP_1 $((SLURM_JOB_ID_PACK_GROUP_1 - SLURM_JOB_ID))"
say='echo $0 $SLURM_PROCID/$SLURM_NTASKS $SLURM_NODEID $SLURMD_NODENAME c${SLURM_CPUS_PER_TASK:-} g${CUDA_VISIBLE_DEVICES:-} $SLURM_JOB_NODELIST'
srun sh -c "$say" alone
srun --het-group=1 sh -c "$say" second | sort
srun -l sh -c "$say" a : sh -c "$say" b | sort
echo text | srun --het-group=0,1 cat | wc -l
srun true : true : true
srun true : sh -c 'exit $SLURM_PROCID' 2>/dev/null
echo "status $?"
sbcast job.sh copy-of-job.sh -f -v 2>&1 | wc -l
exit 3
END
expect_status 3 sbatch -W --parsable -o out job.sh >id
job=$(<id)
expect_output '2 c1 g[1-2] 1
alone 0/1 0 c1 c2 g c1
second 0/2 0 g1 c g0 g[1-2]
second 1/2 1 g2 c g0 g[1-2]
0: a 0/3 0 c1 c2 g c1,g[1-2]
1: b 1/3 1 g1 c g0 c1,g[1-2]
2: b 2/3 2 g2 c g0 c1,g[1-2]
3
srun: error: Attempt to run a job step with het group value of 2, but the job allocation has maximum value of 1
status 2
3' cat out
await "$job" FAILED
expect_output "$job+0 pair cpu 5:00 FAILED
$job+1 pair gpu 5:00 FAILED" squeue -h -t all -j "$job" -o '%i %j %P %l %T'
expect_output "$job 1 $job-$((job + 1))" squeue -h -t all -j "$job+1" -O 'HetJobID: ,HetJobOffset: ,HetJobIDSet:'

# All or nothing, at submission and at the start.
expect_error 'Invalid partition name' sbatch -n1 : -p nowhere --wrap true
expect_error 'Invalid job array specification' sbatch -a 0-1 : -n1 --wrap true
expect_output '' squeue -h
blocker=$(submit -p gpu -N2 --exclusive -t 5 --wrap 'sleep 300')
await "$blocker" RUNNING
job=$(submit -d singleton -t 5 : -p gpu --wrap 'echo "run ${SLURM_RESTART_COUNT:-0}" >>runs; sleep 300')
expect_output 'PENDING PENDING' states "$job"
expect_error 'not permitted on individual component' scancel "$job+1"
scontrol hold "$job+1"
scancel "$blocker"
await "$blocker" CANCELLED
expect_output 'PENDING PENDING' states "$job"
scontrol release "$job"
await "$job" RUNNING
await_file runs

# A running component may be given up, and a requeue brings it back.
expect_error 'not permitted on individual component' scontrol requeue "$job+1"
scancel "$job+1"
expect_output 'RUNNING CANCELLED' states "$job"
scontrol requeue "$job"
until_true grep -q 'run 1' runs
expect_output 'RUNNING RUNNING' states "$job"
expect_output gpu srun --jobid="$job+1" printenv SLURM_JOB_PARTITION

# So does the failure of any one's node.
node=$(squeue -h -j "$job+1" -o %N)
scontrol update NodeName="$node" State=DOWN Reason=test
until_true grep -q 'run 2' runs
scontrol update NodeName="$node" State=RESUME
scancel "$job"
until_true in_states "$job" 'CANCELLED CANCELLED'

# srun's own job outlasts its first component's tasks.
first_ended='until squeue -h -t CD -j $SLURM_JOB_ID+0 | grep -q .; do sleep 0.05; done; echo late'
expect_output $'0: early\n1: late' srun -Q -l echo early : sh -c "$first_ended"
expect_output 3 salloc -Q -n1 : -n2 srun --het-group=0-1 -o 0 printenv SLURM_NTASKS

# In a plain job, the parts of a step take different nodes.
expect_output $'0: c1\n1: c2' sh -c 'salloc -Q -N2 srun -l -N1 -n1 : -N1 -n1 printenv SLURMD_NODENAME | sort'
await_empty

# A later component may have any of its partitions.
sbatch -W -Q -N2 -n16 : -n1 -p cpu,gpu --wrap 'echo $SLURM_JOB_PARTITION_HET_GROUP_1 >partition'
expect_output gpu cat partition
blocker=$(submit -N2 -n16 --wrap 'sleep 300')
await "$blocker" RUNNING
job=$(submit -p gpu -n1 : -n1 -p cpu,gpu --wrap true)
until_true in_states "$job" 'COMPLETED COMPLETED'
scancel "$blocker"

# These fit only as 4+2+2 and 3+3+2.
job=$(submit -c4 : -c3 : -c3 : -c2 : -c2 : -c2 --wrap true)
await "$job" COMPLETED

# Components that never fit together are refused, or say so until one is changed.
expect_error 'no way was found' sbatch -N2 -n16 : -n1 --wrap true
job=$(submit -H -N2 -n16 : -n1 --wrap true)
scontrol release "$job"
expect_match 'cannot start as it is: each of the 2 components fits by itself' drover why "$job"
expect_output BadConstraints squeue -h -j "$job+0" -o %r
scontrol update JobId="$job+1" Partition=gpu
await "$job" COMPLETED
scontrol create reservation ReservationName=one StartTime=now Duration=60 Nodes=g2 Users="$USER" >/dev/null
half=(-p gpu --reservation=one -t 5 --gres=gpu:3)
expect_error 'no way was found' sbatch "${half[@]}" : "${half[@]}" --wrap true
