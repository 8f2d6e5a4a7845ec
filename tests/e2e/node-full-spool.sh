#!/usr/bin/env bash
# A node whose spool is full is drained, and the jobs that it could not start run elsewhere.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
mkdir -p "$CLUSTER/spool/c1"
mount -t tmpfs -o size=100k,mode=755 none "$CLUSTER/spool/c1"
trap 'status=$?; set +e; umount -l "$CLUSTER/spool/c1"; (exit $status); clean_up' EXIT
start_cluster
expect_error 'No space left' dd if=/dev/zero of="$CLUSTER/spool/c1/filler"

sbatch -QW --array=1-3 --wrap 'echo $SLURM_ARRAY_TASK_ID $SLURMD_NODENAME >>ran' >/dev/null
expect_output $'1 c2\n2 c2\n3 c2' sort ran
expect_match '^drained Launch failure: .*No space left' sinfo -h -n c1 -p cpu -o '%T %E'

scontrol update NodeName=c1 State=RESUME
expect_error 'No space left' srun -w c1 true
await_empty
expect_match '^drain' sinfo -h -n c1 -p cpu -o %T

rm "$CLUSTER/spool/c1/filler"
scontrol update NodeName=c1 State=RESUME
expect_output c1 srun -w c1 printenv SLURMD_NODENAME
