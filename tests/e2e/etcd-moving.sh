#!/usr/bin/env bash
# A cluster moves into etcd and out again while a job runs, and nothing stale or empty ever leads.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/etcd.sh
source "$HARNESS/etcd.sh"
start_etcd 1
with_etcd() { write_config "DroverEtcdEndpoints=$endpoints" "DroverEtcdParameters=lease_ms=4500${1:+,$1}"; }
restart() { kill_daemon slurmctld "$@" && start_daemons; }
everything() {
  squeue -h -o '%i %T %j' && sacct -nXP -S now-1day -o jobid,state && sacctmgr -nP show account format=account
}
# `drover up` would wait for it to lead.
start_in_vain() {
  : >"$CLUSTER/log/slurmctld.log"
  sed "s/^SlurmctldPort=0/SlurmctldPort=$(free_ports 1)/" "$SLURM_CONF" >"$CLUSTER/lone.conf"
  slurmctld -f "$CLUSTER/lone.conf"
  until_true grep -qF -- "$1" "$CLUSTER/log/slurmctld.log"
  kill_daemon slurmctld TERM
}

start_cluster
expect_error 'has no DroverEtcdEndpoints' drover etcd status
sacctmgr -i add account physics >/dev/null
sbatch -Q -W --wrap true
running=$(submit --wrap 'echo began >>long; until [ -e finish ]; do sleep 0.2; done')
early=$(WORD=early submit -H -o early --wrap 'printenv WORD')
await_file long
before=$(everything)

with_etcd
expect_error 'only with a restart' scontrol reconfigure
restart TERM
expect_output "$before" everything
expect_match '^Leader: ctl, in epoch' drover etcd status
expect_output '' find "$CLUSTER/state" -regex '.*/\(log\|snapshot\|content\)-[0-9]*'
# Larger than etcd takes in one request.
{ echo '#!/bin/sh' && echo 'printenv WORD; exit' && head -c 1500000 /dev/urandom | base64; } >large.sh
late=$(WORD=late submit -H -o late large.sh)
before=$(everything)
restart KILL
expect_output "$before" everything
scontrol write batch_script "$late" - | cmp - large.sh

expect_error 'stop every controller' drover etcd leave
kill_daemon slurmctld KILL
write_config
expect_error 'drover etcd leave' start_daemons
with_etcd
expect_match 'The state is now in' drover etcd leave
expect_match '^State: moved to ctl' drover etcd status
expect_error 'holds no state' drover etcd leave
write_config
start_daemons
expect_output "$before" everything
scontrol release "$early,$late"
await_file early
await_file late
expect_output $'early\nlate' cat early late

with_etcd
restart TERM
touch finish
await_record "$running"
expect_output began cat long
expect_output COMPLETED sacct -nXP -j "$running" -o state
expect_output $((late + 1)) submit -H --wrap true

# Where the folder and etcd each have a state, neither is given up.
kill_daemon slurmctld TERM
mv "$CLUSTER/state" "$TOP/state"
write_config
start_daemons
kill_daemon slurmctld TERM
with_etcd
start_in_vain 'each hold a state'
rm -r "$CLUSTER/state"
mv "$TOP/state" "$CLUSTER/state"

# A slip in the prefix is not taken for a loss, and another cluster can't have this one's.
prefix=$(drover etcd status | sed -n 's/^State: .*, under //p')
with_etcd prefix=/mistyped
start_in_vain 'there is none under /mistyped/; check'
with_etcd "prefix=$prefix"
sed -i 's/ClusterName=[^ ]*/ClusterName=trial/' "$SLURM_CONF"
start_in_vain 'needs a prefix= of its own'
expect_error 'needs a prefix= of its own' drover etcd leave
with_etcd

stop_member 1
rm -r "$TOP/e1"
start_member 1
start_in_vain "touch $CLUSTER/state/accept-loss"
touch "$CLUSTER/state/accept-loss"
start_daemons
expect_output '' squeue -h
sbatch -Q -W --wrap true
