#!/usr/bin/env bash
# Where sbatch finds its script, what it prints, and how it refuses.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster KillWait=30

printf '#!/bin/sh\necho "$SLURM_JOB_NAME $*"\n' >job.sh
ran() { sbatch -QW -o out "$@" && cat out; }
expect_output 'job.sh -n a b' ran job.sh -n 'a b'
expect_output 'sbatch ' ran <job.sh
expect_output 'stdin x' ran /dev/stdin x < <(cat job.sh)
mkdir tools && cp job.sh tools/found.sh
PATH=$WORK/tools:$PATH expect_output 'found.sh ' ran found.sh
expect_output '' sbatch -QW -D tools -o where --wrap pwd
expect_output "$WORK/tools" cat tools/where

expect_match '^Submitted batch job [0-9]+$' sbatch -H job.sh
expect_match '^Submitted batch job [0-9]+ on cluster lab$' sbatch -H -M all job.sh
expect_match '^[0-9]+;lab$' sbatch -H -M lab --parsable job.sh
expect_match '^sbatch: Job [0-9]+ to start at [-0-9T:]+ using 4 processors on nodes c\[1-2\] in partition cpu$' \
  try sbatch --test-only -N2 -c2 job.sh
expect_match '^slurm 25\.05\.0 \(Drover [0-9.]+\)$' sbatch --version

expect_status 7 sbatch -QW --wrap 'exit 7'
expect_status 1 sbatch -QW --wrap 'kill -9 $$'
expect_status 3 sbatch -QW --array=1-3 --wrap '[ $SLURM_ARRAY_TASK_ID != 1 ] || kill -9 $$; exit $SLURM_ARRAY_TASK_ID'
expect_status 5 sbatch -QW --wrap 'trap "exit 5" TERM; scancel $SLURM_JOB_ID; while :; do sleep 0.05; done'

# refused STATUS LAST-LINE ARGUMENT...
refused() { expect_equal "$2"$'\n'"exit $1" "$(try sbatch "${@:3}" | tail -n 2)"; }
refused 255 'Try "sbatch --help" for more information' --bogus job.sh
refused 255 'sbatch: error: Invalid --time specification' -t soon job.sh
refused 1 'sbatch: error: Invalid numeric value "0" for --ntasks.' -n0 job.sh
refused 1 'sbatch: error: Unable to open file missing.sh' missing.sh
refused 1 'sbatch: error: Batch script is empty!' /dev/null
refused 1 'sbatch: error: Script arguments not permitted with --wrap option' --wrap true job.sh
refused 1 'sbatch: error: Batch job submission failed: Invalid partition name specified' -p nope job.sh
refused 1 'sbatch: error: Batch job submission failed: Invalid job array specification' -a 1-9999999999 job.sh
refused 1 'allocation failure: Requested node configuration is not available' --test-only --mem=1T job.sh
SLURM_EXIT_ERROR=9 refused 9 'sbatch: error: Unable to open file missing.sh' missing.sh
expect_error '--mcs-label is not supported' sbatch --mcs-label=secret job.sh
SBATCH_CORE_SPEC=1 expect_error 'SBATCH_CORE_SPEC is not supported' sbatch job.sh
expect_error "No cluster" sbatch -M far job.sh
expect_error 'cannot read the batch script' sbatch /dev/zero
expect_equal 3 "$(squeue -h | wc -l)" "a refusal or a trial made a job"

# A list longer than the count of nodes means any of them.
expect_match '^c[12]$' srun -N1 -w c1,c2 printenv SLURM_JOB_NODELIST
expect_status 0 sbatch -QW -N1 -w c1,c2 --wrap '[ "$SLURM_JOB_NUM_NODES" = 1 ]'

# With nowhere to write, the job's record is the only place for the cause.
job=$(submit -o /dev/null/out --wrap true)
await "$job" FAILED
expect_match 'SystemComment=.*/dev/null.*Not a directory' scontrol show job "$job"
expect_match 'Not a directory' sacct -XnP -j "$job" -o systemcomment

# A directive that comes too late is pointed out to people, and not to programs.
printf '#!/bin/sh\nset -u\n#SBATCH --time=7\n' >late.sh
job=$(submit -H late.sh 2>&1)
expect_output 1:00:00 squeue -h -j "$job" -o %l
expect_match 'note: .*line 3 .*line 2' script -qec 'sbatch -H late.sh' /dev/null </dev/null
