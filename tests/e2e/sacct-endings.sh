#!/usr/bin/env bash
# How sacct shows each way in which a job can end, before and after the controller is killed.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster KillWait=30

endings() { sacct -nP -o State,ExitCode -j "$@"; }
start() {
  local job
  job=$(submit "$@" --wrap "echo >started-\$SLURM_JOB_ID; exec sleep 100")
  await_file "started-$job"
  echo "$job"
}

cancelled=$(start)
scancel "$cancelled"
never=$(submit -H --wrap true)
scancel "$never"
killed=$(submit --wrap "kill -KILL \$\$")
shell=$(submit --wrap 'exit 137')
stranded=$(submit -d "afterok:$shell" --wrap true)
await_reason "$stranded" DependencyNeverSatisfied
expect_output DependencyNeverSatisfied sacct -nP -o Reason -j "$stranded"
scancel "$stranded"
trapped=$(submit --wrap 'trap "exit 7" TERM; echo >trapping; sleep 100 & wait')
stepped=$(submit --wrap 'srun sh -c "echo >stepping; exec sleep 100"; true')
await_file trapping
await_file stepping
scancel "$trapped" "$stepped.0"
late=$(start -t 5)
scontrol update "JobId=$late" EndTime=now+1
requeued=$(start)
scontrol requeuehold "$requeued"
await_reason "$requeued" Job
expect_output 'PENDING|0:0' endings "$requeued"
scancel "$requeued"
await_record "$late"

check() {
  expect_output "CANCELLED by $UID|0:0"$'\nCANCELLED|0:15' endings "$cancelled"
  expect_output "CANCELLED+ " sacct -nX -o State -j "$cancelled"
  expect_output 'None|00:00:00|None assigned' sacct -nP -o Start,Elapsed,NodeList -j "$never"
  expect_output $'FAILED|0:9\nCANCELLED|0:9' endings "$killed"
  expect_output 'FAILED|9:0' endings "$shell" -X
  expect_output 'FAILED|7:0' endings "$trapped.batch"
  expect_output "CANCELLED by $UID|0:9" endings "$stepped.0"
  expect_output $'TIMEOUT|0:0\nCANCELLED|0:15' endings "$late"
  expect_output "CANCELLED by $UID|0:0" endings "$requeued"
  expect_output $'REQUEUED|0:0\nCANCELLED|0:15\n'"CANCELLED by $UID|0:0" endings "$requeued" -D
}
check
kill_daemon slurmctld
start_daemons
check
