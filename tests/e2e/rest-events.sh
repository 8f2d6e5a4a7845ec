#!/usr/bin/env bash
# Events, drover events and drover wait, also through a crash of the controller.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
start_cluster
start_gateway
TOKEN=$(token)
story() { events_in "$1" "select(.job.job_id == $2 and .type != \"job.changed\") | \"\(.type) \(.job.state)\""; }

done_before=$(submit --wrap true)
drover wait -q "$done_before"
follow all.events ''
drover events --json >printed &
await_file printed
job=$(submit -J $'two\nlines\e[0m' --wrap 'exit 3')
expect_output "$job FAILED 3:0"$'\nexit 1' try drover wait "$job"
await_event all.events job.ended '.job.exit_code == 3 and .job.name == "two\nlines\u001b[0m"'
expect_output $'job.submitted PENDING\njob.started RUNNING\njob.ended FAILED' story all.events "$job"
scontrol update node=c2 state=drain reason=dust
scontrol update partition=gpu state=down
scontrol create reservation reservationname=class start=now duration=5 nodes=g1 users="$USER" >/dev/null
await_event all.events reservation.changed '.name == "class"'
has_event all.events node.changed '.name == "c2" and .state == "DRAIN" and .reason == "dust"'
has_event all.events partition.changed '.state == "DOWN"'

# A requeue is no end, and nor is a crash.
job=$(submit --wrap 'until [ -e go ]; do sleep 0.1; done')
array=$(submit -H -a 1-4 --wrap true)
drover wait "$done_before" "$job" "${array}_[2-3]" >waited &
waiter=$!
await_file waited # It has found all its jobs.
follow one.events "?job_id=$array"
await "$job" RUNNING
scontrol requeuehold "$job"
await_event all.events job.requeued
kill_daemon slurmctld
start_daemons
touch go
scontrol update job="$job" starttime=now
scontrol release "$job" "${array}_2" "${array}_3"
wait "$waiter" || fail "drover wait failed: $(<waited)"
expect_equal "$(printf '%s COMPLETED 0:0\n' "$done_before" "$job" "${array}_"{2,3})" "$(sort waited)"
expect_output $'drover wait: error: the jobs have not finished in time\nexit 124' try drover wait -t 1 "$array"
expect_status 2 drover wait "$array" 7
expect_error 'a job is needed' drover wait "$done_before" ''
for option in -u -A -p -n; do expect_error 'the list is empty' drover events "$option" ''; done
scancel "$array"
expect_status 1 drover wait -q "$array"
last='.job.state == "CANCELLED"'
await_event all.events job.ended "$last"
await_event one.events job.ended "$last"
expect_output $'job.submitted PENDING\njob.started RUNNING\njob.requeued PENDING\njob.started RUNNING\njob.ended COMPLETED' \
  story all.events "$job"
expect_equal "$array" "$(events_in one.events 'select(.type != "stream.ready") | .job.array_job_id' | sort -u)"

# What was followed live is what the restarted controller replays, from any place.
follow again.events '?after=1-0' -H "Last-Event-ID: $(events_in all.events .id | sed -n 3p)"
await_event again.events job.ended "$last"
until_true grep -q '"job.ended".*CANCELLED' printed
to_last() { sed '/"job.ended".*CANCELLED/q'; }
expect_equal "$(events_in all.events . | tail -n +4 | to_last)" "$(events_in again.events . | tail -n +2 | to_last)"
expect_equal "$(events_in all.events . | tail -n +2 | to_last)" "$(jq -c . printed | tail -n +2 | to_last)"
drover events --after 1-0 -j $((job - 1)) >plain &
until_true grep -qF "job.ended $((job - 1)) FAILED user=$USER partition=cpu nodes=c1 exit=3:0 name=two?lines?[0m" plain

follow gap.events '?after=999999-1'
await_event gap.events stream.gap
expect_http 400 'is not the id of an event' GET '/drover/v1/events?after=soon'

# A job that has left the queue is in the history.
write_config MinJobAge=2
scontrol reconfigure
await_event all.events job.removed ".job.job_id == $job"
expect_output "$job COMPLETED 0:0" drover wait "$job"

# A task that failed before the wait began counts too.
# shellcheck disable=SC2016
array=$(submit -a 1-2 --wrap '[ $SLURM_ARRAY_TASK_ID = 2 ] || exit 3; until [ -e last ]; do sleep 0.1; done')
await_event all.events job.ended ".job.display_id == \"${array}_1\""
touch last
status=0
drover wait "$array" >waited || status=$?
expect_equal "1 ${array}_1 FAILED 3:0"$'\n'"${array}_2 COMPLETED 0:0" "$status $(<waited)"
array=$(submit -a 1-3 --wrap true)
expect_output "$(printf '%s COMPLETED 0:0\n' "${array}_"{1,2,3})" drover wait "$array"
stop_gateway
