#!/usr/bin/env bash
# Jobs run while slurmdbd or its database is away, and the history catches up.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/site.sh
source "$HARNESS/site.sh"
start_site AccountingStorageEnforce=associations MinJobAge=2
sacctmgr -iQ add user user1 account=root
jobs=()
run_job() { jobs+=("$(as user1 sbatch --parsable --wait -o /dev/null --wrap 'srun true')"); }
history_is_whole() {
  [[ $(sacct -naDP -S now-1day -o jobid,state) == "$(for job in "${jobs[@]}"; do printf '%s|COMPLETED\n' "$job"{,.batch,.0}; done)" ]]
}
restart_controller() { kill_daemon slurmctld && slurmctld; }

run_job
history_is_whole
kill_daemon slurmdbd
run_job
restart_controller
run_job
expect_error 'Invalid account' as user2 sbatch --wrap true
expect_error 'Unable to contact slurmdbd' sacct
start_server
until_true history_is_whole

stop_database
run_job
expect_error 'the history of cluster lab is behind' sacct
expect_error 'database' sacctmgr -i add account a
kill_daemon slurmdbd
start_server
restart_controller
run_job
start_database
until_true history_is_whole

# A dependency on a job that has left the queue is answered from the server.
has_left() { ! scontrol show job "$1"; }
until_true has_left "${jobs[0]}"
expect_match '[Cc]ompleted|COMPLETED' drover why "${jobs[0]}"
jobs+=("$(submit --wait -d "afterok:${jobs[0]}" --wrap 'srun true')")
history_is_whole

# The database is restored from a backup, in which a job is still waiting.
lost=$(submit -H --wrap true)
sacct -j "$lost" >/dev/null
mariadb-dump --no-defaults --single-transaction --hex-blob --databases slurm_acct_db >backup.sql
scancel "$lost"
until_true has_left "$lost"
kept=$(submit -H --wrap true)
sacct -j "$kept" >/dev/null
kill_daemon slurmdbd TERM
mariadb --no-defaults <backup.sql
start_server
states_are() { [[ $(sacct -nXP -j "$lost,$kept" -o state) == "$1" ]]; }
until_true states_are $'CANCELLED\nPENDING'

# slurmdbd dies again and again while history flows.
array=$(submit -a 1-80 -J flow -o /dev/null --wrap 'sleep 0.3')
while [[ -n $(squeue -h -n flow) ]]; do
  kill_daemon slurmdbd
  start_server
  sacct -j "$array" >/dev/null
done
array_is_whole() { [[ $(sacct -nDP -j "$array" -o state | uniq -c | xargs) == '160 COMPLETED' ]]; }
until_true array_is_whole
usage_agrees() {
  [[ $(sacct -naDXP -S now-1day -o cputimeraw | awk '{ sum += $1 } END { print sum }') == \
    $(sreport -nP -t seconds cluster utilization start=now-1hour end=now format=allocated) ]]
}
until_true usage_agrees

# A controller that has lost its state gives out old ids again, and overwrites nothing.
kill_daemon slurmctld
rm -r "$CLUSTER/state"
slurmctld
again=$(as user1 sbatch --parsable -H -J again --wrap true)
expect_equal "${jobs[0]}" "$again"
expect_output $'wrap|COMPLETED\nagain|PENDING' sacct -nXDP -j "$again" -o jobname,state
expect_output again sacct -nXP -j "$again" -o jobname
states_are $'CANCELLED\nCANCELLED'
