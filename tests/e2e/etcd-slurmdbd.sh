#!/usr/bin/env bash
# What slurmdbd has missed outlasts the leader's host, and a standby keeps nothing that slurmdbd has.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/failover.sh
source "$HARNESS/failover.sh"

lay_out etcd AuthType=auth/slurm MinJobAge=2 DroverEtcdParameters=lease_ms=4500 \
  AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=10.77.0.1
hand_out_key
on head install -m 600 "$TOP/key" "$TOP/site/drover.key"
printf '%s\n' AuthType=auth/slurm DbdHost=head SlurmUser=root "DroverStorageFile=$WORK/accounts.db" \
  "LogFile=$CLUSTER/log/slurmdbd.log" PidFile=/run/slurmdbd.pid | on head install -m 600 /dev/stdin "$TOP/site/slurmdbd.conf"
on head slurmdbd
start_site

waiting_on() { on "$1" setpriv --reuid=user2 sqlite3 -readonly /var/spool/slurmctld/outbox.db 'SELECT COUNT(*) FROM drover_outbox'; }
has_none_waiting() { [[ $(waiting_on "$1") == 0 ]]; }
has_some_waiting() { [[ $(waiting_on "$1") == [1-9]* ]]; }
has_left_queue() { local left && left=$(user squeue -h -t all) && [[ -z $left ]]; }
history_is() { [[ $(user sacct -nDXP -S now-1day -o jobname,state | grep -v '^more|') == "$1" ]]; }
# A standby that lags may end its last part at a later batch than the leader did, and then keeps
# that part until the next delivery.
standby_lets_go() {
  (PATIENCE=15 until_true has_none_waiting c2) && return
  user sbatch -Q -W -J more --wrap true
  return 1
}

user sbatch -Q -W -J before --wrap true
until_true history_is 'before|COMPLETED'
until_true standby_lets_go

server=$(on head cat /run/slurmdbd.pid)
kill -KILL "$server"
until_true has_ended "$server"
user sbatch -Q -W -J missed --wrap true
until_true has_left_queue
until_true has_some_waiting c2
strike kill c1
until_true leader_is c2
user sbatch -Q -W -J after --wrap true
on head slurmdbd
all=$(printf '%s|COMPLETED\n' before missed after)
until_true history_is "$all"

# The old leader still has its own copy of what it could not deliver.
mend kill c1
until_true leader_is c1
user sbatch -Q -W -J last --wrap true
until_true history_is "$all"$'\nlast|COMPLETED'
until_true has_none_waiting c1
until_true standby_lets_go
! grep -q 'restored or lost' "$CLUSTER"/log/c[12].log || fail 'a failover was taken for a loss'
