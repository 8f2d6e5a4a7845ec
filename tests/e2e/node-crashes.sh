#!/usr/bin/env bash
# Jobs and srun's streams go on when daemons are killed, and end when a supervisor is.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster

kill_all_daemons() { for name in slurmctld c1 c2; do kill_daemon $name; done; }
parent_of() { ps -o ppid= -p "$1" | tr -d ' '; }
gated() { echo "echo \$\$ >>$1.pid; until [ -e $1.go ]; do sleep 0.05; done; $2"; }
has_lines() { (($(wc -l <"$2") >= $1)); }

# One job ends while no daemon runs, and one after they are back.
submit --wrap "$(gated early 'exit 6')" >/dev/null
submit --wrap "$(gated late 'exit 7')" >/dev/null
mkfifo feed
srun -N2 -l sh -c 'cat; exit 5' <feed >echoed 2>errors &
srun=$!
exec 3>feed
seq 1 30000 >&3
await_file early.pid
await_file late.pid
until_true has_lines 60000 echoed
supervisor=$(parent_of "$(<early.pid)")

kill_all_daemons
touch early.go
seq 30001 60000 >&3
until_true has_lines 120000 echoed
until_true has_ended "$supervisor"
start_daemons 3>&-
touch late.go
seq 60001 90000 >&3
exec 3>&-
expect_status 5 wait $srun
for task in 0 1; do expect_output "$(seq 90000)" sed -n "s/^$task: //p" echoed; done
await_empty
expect_output $'FAILED|6:0\nFAILED|7:0\nFAILED|5:0' sacct -nXP -S now-1hour -o State,ExitCode
expect_output 2 sh -c 'cat early.pid late.pid | wc -l'

# srun finishes without any daemon.
srun sh -c "$(gated alone 'echo finished; exit 4')" >alone.out 2>&1 &
await_file alone.pid
kill_all_daemons
touch alone.go
until_true grep 'Exited with exit code 4' alone.out
start_daemons
expect_status 4 wait $!

# Each task runs once, whenever its agent is killed.
array=$(submit -a 1-150 -o /dev/null --wrap 'echo $SLURM_ARRAY_TASK_ID >>tasks')
for count in 5 40 80; do
  until_true has_lines $count tasks
  kill_daemon c1
  start_daemons
done
await "$array" COMPLETED
expect_output "$(seq 150)" sort -n tasks

# A killed supervisor takes its processes with it, daemons too.
escape='setsid -f sh -c "echo \$\$ >daemon.pid; exec sleep 100"'
job=$(submit --no-requeue --wrap "$escape; $(gated victim true)")
await_file daemon.pid
await_file victim.pid
kill -KILL "$(parent_of "$(<victim.pid)")"
await "$job" NODE_FAIL
until_true has_ended "$(<victim.pid)"
until_true has_ended "$(<daemon.pid)"

# So does one whose spawner was killed first. The next job gets a new spawner.
job=$(submit -w c1 --no-requeue --wrap "sleep 100 & echo \$! >child.pid; $(gated second true)")
await_file second.pid
supervisor=$(parent_of "$(<second.pid)")
spawner=$(parent_of "$supervisor")
kill -KILL "$spawner"
until_true has_ended "$spawner"
expect_output c1 srun -w c1 printenv SLURMD_NODENAME
kill -KILL "$supervisor"
await "$job" NODE_FAIL
until_true has_ended "$(<child.pid)"

srun -N2 sh -c "$(gated 'step$SLURM_PROCID' true)" 2>errors &
await_file step0.pid
await_file step1.pid
kill -KILL "$(parent_of "$(<step1.pid)")"
wait $! && fail "a step that lost a task succeeded"
expect_match 'c2' cat errors
until_true has_ended "$(<step0.pid)"
