#!/usr/bin/env bash
# A job's processes start clean, and none outlives the job.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster KillWait=5

run() { sbatch -Q -W -o out "$@" >/dev/null && cat out; }

expect_output $'0\n1\n2\n3' run --wrap 'exec ls /proc/self/fd'
expect_output $'0000000000000000\n0000000000000000' \
  srun sed -nE 's/^Sig(Blk|Ign):\s+//p' /proc/self/status
expect_output 'same' run --wrap '[ $SLURM_TASK_PID = $$ ] && echo same'
(
  ulimit -Sn 321
  umask 027
  expect_output $'321\n0027' run --wrap 'ulimit -n; umask'
  expect_output $'321\n0027' srun -N1 -n1 sh -c 'ulimit -n; umask'
)
expect_output "slurmstepd: error: couldn't chdir to \`/proc/none': No such file or directory: going to /tmp instead
/tmp" run -D /proc/none -o "$WORK/out" --wrap pwd

# A daemon, and a process that keeps changing its number.
cat >hop.sh <<'END'
[ -e "$WORK/hopping" ] || exit
echo >>"$WORK/hops"
sh "$0" &
END
touch hopping
WORK=$WORK run --wrap 'setsid -f sh -c "echo \$\$ >daemon; exec sleep 100"; setsid -f sh hop.sh
  until [ -s daemon ] && [ -s hops ]; do sleep 0.05; done'
has_ended "$(<daemon)"
hops=$(wc -l <hops)
srun sh -c 'setsid -f sh -c "echo \$\$ >step-daemon; exec sleep 100"; until [ -s step-daemon ]; do sleep 0.05; done'
has_ended "$(<step-daemon)"
expect_equal "$hops" "$(wc -l <hops)" "a process went on forking after its job"
rm hopping

# SIGTERM reaches children too, and SIGKILL follows for those that ignore it.
cat >stubborn.sh <<'END'
#!/bin/bash
setsid bash -c 'trap "echo child got TERM" TERM; echo $$ >child; while :; do sleep 0.1; done' 2>&- &
trap '' TERM
echo >deaf
exec sleep 100
END
job=$(submit -o stubborn.out stubborn.sh)
await_file child
await_file deaf
scontrol suspend "$job" 2>/dev/null && until_true grep -E '^State:\s+T' "/proc/$(<child)/status"
scancel "$job"
await "$job" CANCELLED
has_ended "$(<child)"
expect_output "slurmstepd: error: *** JOB $job ON c1 CANCELLED AT TIME ***
child got TERM" sed -E 's/AT [0-9T:-]+/AT TIME/' stubborn.out
expect_output '0:9' sacct -nP -j "$job.batch" -o ExitCode

# Missing folders are made. If they cannot be, the job fails and the node stays in service.
sbatch -Q -W -o 'deep/%x/log' --wrap 'echo made' >/dev/null
expect_output made cat deep/wrap/log
job=$(submit -o out/log --wrap 'touch ran')
await "$job" FAILED
[[ ! -e ran ]] || fail "a job ran without its output file"
expect_match "cannot open $WORK/out/log: Not a directory" cat "$CLUSTER/log/slurmd-c1.log"
expect_output idle sinfo -h -n c1 -o %T

# Opening this blocks for good, which must not keep the job from being cancelled.
mkfifo unread
job=$(submit -o unread --wrap true)
await "$job" RUNNING
scancel "$job"
await "$job" CANCELLED

spool_is_empty() { [[ -z $(find "$CLUSTER/spool" -name '*10000*') ]]; }
until_true spool_is_empty
