#!/usr/bin/env bash
# sacctmgr's prompts, its flat files, and the directory through crashes of the controller.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck disable=SC2119
start_cluster

accounts() { sacctmgr -nP show account format=account | paste -sd' '; }
restart() { kill_daemon slurmctld && start_daemons; }

expect_match "^A QOS's keys: " sacctmgr --help
expect_match 'Adding Cluster' sacctmgr -i add cluster lab
expect_error 'already exists' sacctmgr -i add cluster lab
expect_match 'Changes Discarded' sacctmgr add account no <<<n
expect_match 'Changes Discarded' sacctmgr add account no </dev/null
printf '%s\n' 'add account one' y 'add account two Description="A b"' y | sacctmgr >/dev/null
expect_output 'one root two' accounts
expect_output 'a b' sacctmgr -nP list acc two format=desc
expect_error 'readonly' sacctmgr -ri delete account one
expect_error 'resources are not supported' sacctmgr show resources
expect_output '' sacctmgr -i rollup
expect_output '' sacctmgr reconfigure
expect_error 'control character' sacctmgr -i add account $'a\e[2J'

sacctmgr -iQ add user "$USER" Account=one MaxWall=1:30:00 GrpTRES=mem=2G
expect_output '01:30:00|2048' sacctmgr -nP show assoc user="$USER" account=one format=MaxWall,GrpMem
job=$(submit -H -A one --wrap true)
expect_error 'Job(s) active' sacctmgr -i delete account one
expect_error "JobID = $job " sacctmgr -i delete account one
scancel "$job"

sacctmgr -Q dump lab file=before.cfg
restart
expect_match '^Add Accounts\|name=two$' sacctmgr -nP show transaction account=two format=action,where
sacctmgr -iQ delete account one,two
expect_output root accounts
sacctmgr -iQ load before.cfg

# The controller's own copy stands in for a store that is lost.
kill_daemon slurmctld
rm "$CLUSTER"/state/directory.db*
start_daemons
sacctmgr -Q dump lab file=after.cfg
cmp before.cfg after.cfg

# A command that is retried fails with "Nothing new added" if it acts twice.
for i in {1..40}; do sacctmgr -iQ add account "a$i" || exit 1; done &
adding=$!
has_account() { [[ -n $(sacctmgr -nP show account "$1") ]]; }
for i in 5 20; do
  until_true has_account "a$i"
  restart
done
wait "$adding"
expect_equal 43 "$(accounts | wc -w)"
