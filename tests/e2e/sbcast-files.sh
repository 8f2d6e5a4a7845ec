#!/usr/bin/env bash
# sbcast: what arrives, what is refused, and that the job shows no trace of it.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster

printf '#!/bin/sh\necho ran\n' >program
chmod 751 program
touch -d @1000000000 program
job=$(submit -N2 -o out --wrap 'sbcast program sent && srun ./sent')
await_record "$job"
expect_output $'ran\nran' cat out
expect_output "$job"$'\n'"$job.batch"$'\n'"$job.0" sacct -nP -j "$job" -o JobID
expect_output 751 stat -c %a sent
(($(stat -c %Y sent) > 1000000000)) || fail "the time was kept without --preserve"
expect_error 'already completing or completed' sbcast -j "$job" program late

# Steps that hold all the job's CPUs do not delay it.
job=$(submit -N2 -o out --array=3 --wrap 'srun -N1 -r1 sh -c "echo >started; exec sleep 100"')
await_file started
mkdir to
expect_output $'sbcast: c1 has to/a\nsbcast: c2 has to/a\nexit 0' try sbcast -vp -j "${job}_3" program to/a
expect_output '1000000000 751' stat -c '%Y %a' to/a
expect_output $'sbcast: c2 has to/b\nexit 0' try sbcast -v -j "$job.0" program to/b
export SLURM_JOB_ID=$job

head -c 9000001 /dev/urandom >large
expect_output "$(printf 'sbcast: error: REQUEST_FILE_BCAST(c%s): File exists\n' 1 2)"$'\nexit 17' \
  try sbcast large to/a
cmp program to/a
sbcast --force --compress=lz4 --size=8m large to/a
cmp large to/a
SBCAST_FORCE=1 sbcast -s 1k program to/a
cmp program to/a
: >empty
sbcast empty 'to/--an $empty one'
cmp empty 'to/--an $empty one'

expect_error 'REQUEST_FILE_BCAST(c2): No such file or directory' sbcast program missing/a
expect_error 'Is a directory' sbcast -f program to
expect_error 'Target filename cannot be a directory' sbcast program to/
expect_error "Can't open \`nothing\`" sbcast nothing to/c
expect_error 'not a regular file' sbcast to to/c
expect_error 'Invalid job id specified' sbcast -j "$job.9" program to/c
expect_error --send-libs sbcast --send-libs program to/c
expect_error 'Need a job id' env -u SLURM_JOB_ID sbcast program to/c

# One node's silence does not keep the file from the other.
kill -STOP "$(daemon_pid c2)"
try sbcast -t 8 large to/c >outcome
kill -CONT "$(daemon_pid c2)"
expect_output $'sbcast: error: REQUEST_FILE_BCAST(c2): Socket timed out on send/recv operation\nexit 1' \
  cat outcome
cmp large to/c
expect_output $'--an $empty one\na\nb\nc' env LC_ALL=C ls -A to
expect_output "${job}_3.0"$'\n'"${job}_3.batch" sh -c 'squeue -hs -o %i | sort'
scancel "$job"
await_empty
