#!/usr/bin/env bash
# More than its quota passes through a small etcd. When it is nearly full, only submissions are refused.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/etcd.sh
source "$HARNESS/etcd.sh"
quota_mib=24
start_etcd 1 --quota-backend-bytes $((quota_mib << 20))
start_cluster "DroverEtcdEndpoints=$endpoints" "DroverEtcdParameters=quota_mib=$quota_mib,lease_ms=6000" MinJobAge=2

accepted=0
# Each script has 1 MiB, and is like no other.
submit_large() {
  { printf '#!/bin/sh\nexit\n' && head -c 786432 /dev/urandom | base64; } >large.sh
  submit -H -J large large.sh >>ids && accepted=$((accepted + 1))
}
submit_waiter() { running=$(submit --wrap "until [ -e finish$round ]; do sleep 0.2; done"); }
is_forgotten() { [ -z "$(squeue -h -t all -n large)" ]; }

# etcd's own count includes pages that it has yet to free, so how much one round takes varies,
# and any submission may have to wait for room.
for ((round = 1; accepted <= quota_mib; round++)); do
  until_true submit_waiter
  await "$running" RUNNING
  first=$accepted
  while submit_large 2>refusal; do ((accepted - first < quota_mib)) || fail 'nothing is refused'; done
  expect_match "quota of $quota_mib MiB" cat refusal
  touch "finish$round"
  until_true is_recorded "$running"
  expect_output COMPLETED sacct -nXP -j "$running" -o state
  scancel -n large
  until_true is_forgotten
  until_true submit_large
done
expect_equal 1 "$(grep -c 'leading, in epoch' "$CLUSTER/log/slurmctld.log")" 'the leader was disturbed'

kill_daemon slurmctld
start_daemons
expect_equal "$(<ids)" "$(sacct -nXP -j "$(paste -sd , ids)" -o jobid)"
until_true sbatch -Q -W --wrap true
