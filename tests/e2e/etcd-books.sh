#!/usr/bin/env bash
# With no shared files, every controller shows the same history, accounts and reports: one that has
# followed the log, and one that has lost its disk.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/failover.sh
source "$HARNESS/failover.sh"
lay_out etcd AuthType=auth/slurm MinJobAge=2 DroverEtcdParameters=quota_mib=64,lease_ms=9000
start_site

books() {
  on login sacct -aDP -S 2000-01-01 -o jobid,jobname,state,start,end
  on login sacctmgr -nP show assoc format=account,user
  on login sacctmgr -nP show transactions format=time,action,actor,info
  on login sreport -nP -t seconds cluster utilization "start=$began" "end=$until"
}
has_left_queue() { local left && left=$(user squeue -h -t all) && [[ -z $left ]]; }
is_past() { [[ $(date +%FT%T) > $1 ]]; }
is_trimmed() { on c1 drover etcd status | grep '^Log: after batch [1-9]'; }

began=$(date +%FT%T -d '-1 hour')
on login sacctmgr -i add account physics >/dev/null
on login drover import - >/dev/null <<'END'
JobID|User|State|Start|End|AllocCPUS
900|gone|COMPLETED|2020-01-01T00:00:00|2020-01-01T01:00:00|4
END
user sbatch -Q -W -J first --wrap 'sleep 1'
until=$(date +%FT%T)
until_true is_past "$until"
before=$(books)
expect_match '^900\|' echo "$before"
expect_match 'Add Accounts' echo "$before"
take_over 1
expect_output "$before" books

# Enough for the start of the log to go, once both have passed it.
on login sacctmgr -i add user user1 account=physics >/dev/null
push_log_on() {
  { printf '#!/bin/sh\nexit\n' && head -c 1M /dev/urandom | base64; } >large.sh
  user sbatch -Q -W -o /dev/null large.sh && is_trimmed
}
until_true push_log_on
until_true has_left_queue
before=$(books)

leader_is c2 || take_over 1
pid=$(controller_pid c1)
kill -KILL "$pid"
until_true has_ended "$pid"
on c1 rm -r /var/spool/slurmctld
start_controller c1
until_true leader_is c1
expect_match 'copied from the leader' cat "$CLUSTER/log/c1.log"
expect_output "$before" books
expect_output '' on c1 find /var/spool/slurmctld -name '*.db-incom*' -o -name '*.replaced*'

# Neither's own store of accounts may win over the log's.
on login sacctmgr -i add account chemistry >/dev/null
before=$(books)
take_over 1
expect_output "$before" books
