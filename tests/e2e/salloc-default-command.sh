#!/usr/bin/env bash
# What salloc runs when it is given no command.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"

start_cluster 'SallocDefaultCommand="srun -n1 -N1 printenv SLURMD_NODENAME"'
expect_output c2 salloc -Q -w c2
expect_output mine salloc -Q echo mine

# The shell is on the first node, and leaves all of the job to its steps.
write_config LaunchParameters=use_interactive_step 'InteractiveStepOptions="--interactive --preserve-env $SHELL"'
scontrol reconfigure
SHELL=/bin/sh salloc -Q -N2 -n4 <<<'echo $SLURMD_NODENAME $SLURM_NTASKS; srun printenv SLURM_PROCID | sort' >out
expect_output $'c1 4\n0\n1\n2\n3' cat out
