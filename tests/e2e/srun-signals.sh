#!/usr/bin/env bash
# How srun reports its tasks' ends, and what signals to it do.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster KillWait=5

# Only ends that the supervisor sees at about the same time share a line, so it is stopped meanwhile.
try srun -w c1 -n3 sh -c 'echo $$ $PPID >ending$SLURM_PROCID
  until [ -e end ]; do sleep 0.05; done; exit $((SLURM_PROCID % 2 + 1))' >errors &
for task in 0 1 2; do await_file ending$task; done
read -r _ supervisor <ending0
kill -STOP "$supervisor"
touch end
for task in 0 1 2; do until_true has_ended "$(cut -d' ' -f1 ending$task)"; done
kill -CONT "$supervisor"
wait $!
expect_output 'srun: error: c1: tasks 0,2: Exited with exit code 1
srun: error: c1: task 1: Exited with exit code 2
exit 2' cat errors
expect_output $'srun: error: c1: task 0: Hangup\nexit 129' try srun -w c1 sh -c 'kill -HUP $$'
expect_output 'slurmstepd: error: execve(): no-such-program: No such file or directory
srun: error: c1: task 0: Exited with exit code 2
exit 2' try srun -w c1 no-such-program

first_fails='[ $SLURM_PROCID = 0 ] || { touch up$SLURM_JOB_ID; exec sleep 100; }
  until [ -e up$SLURM_JOB_ID ]; do sleep 0.05; done; exit 3'
try srun -N2 -K sh -c "$first_fails" >errors
expect_match '^exit 143$' cat errors
expect_match 'c2: task 1: Terminated' cat errors
try srun -N2 -W1 sh -c "$first_fails" >errors
expect_match '^exit 137$' cat errors
expect_match 'First task exited 1s ago' cat errors
expect_match 'task 0: exited abnormally' cat errors

# start OPTION...: an srun, $srun, whose two tasks print the signals that they get.
cat >task.sh <<'END'
for signal in INT TERM USR1; do trap "echo got $signal" $signal; done
echo $$ >pid$SLURM_PROCID
while :; do sleep 100 & wait $!; done
END
start() {
  rm -f pid0 pid1
  srun -N2 "$@" bash task.sh >out 2>errors &
  srun=$!
  await_file pid0
  await_file pid1
}
both_got() { [[ $(grep -c "got $1" out) == 2 ]]; }
tasks_are_gone() { has_ended "$(<pid0)" && has_ended "$(<pid1)"; }

start
kill -USR1 $srun
until_true both_got USR1
kill -INT $srun
until_true grep 'tasks 0-1: running' errors
expect_match 'interrupt \(one more within 1 sec to abort\)' cat errors
expect_output '' sed -n /INT/p out
until grep -q 'sending Ctrl-C' errors; do kill -INT $srun && sleep 0.3; done
wait $srun && fail "an aborted step succeeded"
until_true tasks_are_gone

start -X
kill -INT $srun
until_true both_got INT
kill -TERM $srun
expect_status 137 wait $srun
expect_match '\*\*\* STEP [0-9]+\.0 ON c1 CANCELLED AT [0-9T:-]+ \*\*\*' cat errors
tasks_are_gone

start --quit-on-interrupt
kill -INT $srun
expect_status 137 wait $srun

start
scancel --me
expect_status 137 wait $srun
both_got TERM
expect_match 'Job step aborted: Waiting up to 7 seconds for job step to finish' cat errors

# The tasks of an srun that is killed do not stay behind, though their job does.
await_empty
salloc -Q --no-shell -N2
job=$(squeue -h -o %i)
start --jobid="$job"
kill -KILL $srun
until_true tasks_are_gone
in_state "$job" RUNNING
scancel "$job"
await_empty

# When a batch job is cancelled, its srun gets SIGTERM too, yet the tasks still have KillWait.
cat >careful.sh <<'END'
trap 'sleep 0.4; echo saved; exit' TERM
echo ready
sleep 100 & wait
END
job=$(submit -o careful.out --wrap 'srun bash careful.sh')
await_file careful.out
scancel "$job"
await "$job" CANCELLED
expect_match '^saved$' cat careful.out

# They have it however late the controller's order reaches their node.
write_config KillWait=100
scontrol reconfigure
job=$(submit -N2 -w c1,c2 -o late.out --wrap 'srun -N1 -n1 -w c2 bash careful.sh')
await_file late.out
kill -STOP "$(daemon_pid c2)"
scancel "$job"
until_true grep -E '^saved$|Killed' late.out
kill -CONT "$(daemon_pid c2)"
await "$job" CANCELLED
expect_match '^saved$' cat late.out
