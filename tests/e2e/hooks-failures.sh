#!/usr/bin/env bash
# Hooks that fail or hang, and health checks.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/hooks.sh
source "$HARNESS/hooks.sh"

for name in prolog epilog before after; do
  hook $name "echo \$SLURM_JOB_ID >>$name.ran; [ ! -e $name.fails ] || { echo 'no scratch'; exit 4; }"
done
settings=("Prolog=$WORK/prolog" "Epilog=$WORK/epilog" "PrologSlurmctld=$WORK/before"
  "EpilogSlurmctld=$WORK/after")
start_cluster "${settings[@]}" SchedulerParameters=requeue_delay=0
resume() { scontrol update nodename="$1" state=resume; }

touch prolog.fails after.fails
job=$(submit -w c1 --wrap 'touch ran')
await_reason "$job" launch_failed_requeued_held
await "$job" PENDING
expect_output 'Prolog error' reason_of_node c1
expect_match "held because the site's Prolog failed on node c1" drover why "$job"
expect_match "Prolog $WORK/prolog exited with 4: no scratch" cat "$CLUSTER/log/slurmctld.log"
expect_match "EpilogSlurmctld $WORK/after exited with 4" cat "$CLUSTER/log/slurmctld.log"
expect_output "$job" cat epilog.ran
[[ ! -e ran ]] || fail "the job ran after its prolog had failed"
expect_error 'Prolog failed on node c2' srun -w c2 true
await $((job + 1)) CANCELLED
expect_match "could not be launched: the site's Prolog failed" drover why $((job + 1))
rm prolog.fails after.fails
resume 'c[1-2]'
scontrol release "$job"
await "$job" COMPLETED
expect_output $'REQUEUED\nCOMPLETED' sacct -nXPD -j "$job" -o State

touch epilog.fails
srun -w c1 true
until_true prints 'Epilog error' reason_of_node c1
rm epilog.fails
await_empty
resume c1

# The controller's prolog drains nothing, and a batch job tries again.
rm before.ran
hook before 'echo $SLURM_JOB_RESTART_COUNT >>before.ran; [ $SLURM_JOB_RESTART_COUNT = 1 ]'
await "$(submit --wrap true)" COMPLETED
expect_output $'0\n1' cat before.ran
expect_error 'PrologSlurmctld failed' salloc true
await "$(submit --no-requeue --wrap true)" CANCELLED
expect_output '' sinfo -hR

# At its time limit a script is killed with all that it started. Without the hold, the job moves on.
hook prolog '[ $SLURMD_NODENAME = c2 ] || { setsid -f sh -c "echo \$\$ >daemon.pid; exec sleep 1000"; sleep 1000; }'
reconfigure "Prolog=$WORK/prolog" PrologTimeout=3 SchedulerParameters=requeue_delay=0,nohold_on_prolog_fail
job=$(submit --wrap true)
await "$job" COMPLETED
expect_output $'REQUEUED|c1\nCOMPLETED|c2' sacct -nXPD -j "$job" -o State,NodeList
has_ended "$(<daemon.pid)" || fail "the prolog's daemon outlived its time limit"
expect_match 'timed out after 3 seconds' cat "$CLUSTER/log/slurmctld.log"
resume c1

reconfigure "Epilog=$WORK/missing.d/*"
srun -w c1 true
until_true prints 'Epilog error' reason_of_node c1
expect_match 'missing.d/\* could not be started: No such file' cat "$CLUSTER/log/slurmctld.log"
await_empty
resume c1

# A node that is set down under an epilog lets the job go, and the script is killed.
hook epilog 'echo $$ >epilog.pid; sleep 1000'
reconfigure "Epilog=$WORK/epilog"
job=$(submit -w c1 --wrap true)
await_file epilog.pid
scontrol update nodename=c1 state=down reason=stuck
await "$job" COMPLETED
until_true has_ended "$(<epilog.pid)"
resume c1

# Health checks go to the nodes in the chosen states, and may drain them.
hook health 'echo $SLURMD_NODENAME >>checked
[ ! -e sick.$SLURMD_NODENAME ] || '"$BIN"'/scontrol update nodename=$SLURMD_NODENAME state=drain reason=sick'
reconfigure "HealthCheckProgram=$WORK/health" HealthCheckInterval=1 HealthCheckNodeState=ALLOC
job=$(submit -w c1 --exclusive --wrap 'sleep 1000')
until_true has_lines 2 checked
expect_output c1 sort -u checked
touch sick.c1
until_true prints sick reason_of_node c1
scancel "$job"

# One also runs as an agent starts, before the node can be given a job.
reconfigure "HealthCheckProgram=$WORK/health"
kill_daemon c2
job=$(submit -w c2 --wrap true)
touch sick.c2
start_daemons
expect_output sick reason_of_node c2
expect_output PENDING squeue -h -j "$job" -o %T

for line in PrologFlags=Sideways PrologFlags=Contain,NoHold JobSubmitPlugins=lua,throttle \
  JobCompType=jobcomp/kafka JobCompType=jobcomp/script HealthCheckNodeState=BUSY; do
  write_config "$line"
  expect_error "${line%=*}" scontrol reconfigure
done
write_config
