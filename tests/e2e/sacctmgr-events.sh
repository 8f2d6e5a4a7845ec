#!/usr/bin/env bash
# Node events are recorded and listed, and PrivateData=events hides them.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# `drover up` keeps the accounts itself all the same.
start_cluster PrivateData=events AccountingStorageType=accounting_storage/slurmdbd \
  AccountingStorageEnforce=nosteps AccountingStoreJobComment=NO
job=$(submit --wait --comment=private --wrap 'srun true')
expect_output "$job|" sacct -nP -S now-1day -o jobid,comment
events() { sacctmgr -nP show events "$@"; }

scontrol update node=c1 state=drain reason='bad disk'
scontrol update node=c1 state=drain reason=worse
scontrol update node=c1 state=resume
scontrol update node=c2 state=down reason=gone
scontrol update node=g1 state=fail reason=fans
kill_daemon slurmctld
start_daemons

expect_output '||Cluster Registered TRES||0
c1|DRAIN|bad disk|root(0)|514
c1|DRAIN|worse|root(0)|514
c2|DOWN|gone|root(0)|1
g1|FAIL|fans|root(0)|8194' events format=node,state,reason,user,stateraw
expect_output '   Cluster NodeName                  TimeStart             TimeEnd  State                         Reason       User ' \
  sh -c 'sacctmgr show events | head -n 1'
expect_match '^lab\|billing=48,cpu=48,gres/gpu=8,mem=160000M,node=4\|.*\|Unknown\|c\[1-2\],g\[1-2\]$' events event=cluster
expect_output 'billing=8,cpu=8,mem=16000M|Unknown' events nodes=c2 format=tres,end
expect_output $'c2\ng1' events node condflags=open format=node
expect_output '' events states=drain
expect_output $'bad disk\nworse' events states=drain start=2020-01-01 format=reason
expect_output c1 events reason=DISK format=node
expect_output g1 events node mincpus=9 format=node
expect_output '' events all_time end=2020-01-01
expect_error 'Unknown condition: foo=1' events foo=1
expect_error 'Unknown event type' events c1

expect_error 'PrivateData keeps events for operators' as user1 sacctmgr show events
sacctmgr -iQ add user user1 account=root adminlevel=operator
expect_output c2 as user1 sacctmgr -nP show events states=down format=node
