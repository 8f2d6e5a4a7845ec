#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --time=10
#SBATCH --output=torchrun.out

# One torchrun on each node, which starts that node's ranks. Submit it from this folder.
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
MASTER_ADDR=$(sinfo -h -N -n "$first" -o %o | head -n 1)
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
# shellcheck disable=SC2016
srun --kill-on-bad-exit sh -c 'exec torchrun --nnodes=$SLURM_NNODES --node_rank=$SLURM_NODEID \
  --nproc_per_node=2 --master_addr=$MASTER_ADDR --master_port=$MASTER_PORT all_reduce.py'
