#!/usr/bin/env bash
# A member with two controllers and etcd changes its leader while jobs run and wait in both directions.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/failover.sh
source "$HARNESS/failover.sh"

common=(AuthType=auth/slurm MessageTimeout=30
  AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=10.77.0.1)
lay_out etcd "${common[@]}" DroverEtcdParameters=lease_ms=4500
hand_out_key
on head install -m 600 "$TOP/key" "$TOP/site/drover.key"
printf '%s\n' AuthType=auth/slurm DbdHost=head SlurmUser=root "DroverStorageFile=$WORK/accounts.db" \
  "LogFile=$CLUSTER/log/slurmdbd.log" PidFile=/run/slurmdbd.pid | on head install -m 600 /dev/stdin "$TOP/site/slurmdbd.conf"
on head slurmdbd
start_site

# The other member, solo, is all on head.
printf '%s\n' "${common[@]}" ClusterName=solo SlurmctldHost=head SlurmUser=root StateSaveLocation=/var/spool/solo \
  "SlurmctldLogFile=$CLUSTER/log/solo.log" "SlurmdLogFile=$CLUSTER/log/slurmd-solo.log" \
  SlurmdParameters=config_overrides KillWait=1 DefMemPerCPU=10 'NodeName=head CPUs=8 RealMemory=1000' \
  'PartitionName=all Nodes=ALL Default=YES' | on head tee "$SLURM_CONF" >/dev/null
on head slurmctld
on head slurmd
solo() { on head setpriv --reuid=user1 --regid=user1 --init-groups "$@"; }
prints() { [[ $("${@:2}") == "$1" ]]; }
is_synced() { [[ $("$1" scontrol show federation) == *'Yes/Yes Synced:Yes'* ]]; }
until_true on head sacctmgr -i add federation both clusters=twin,solo
until_true is_synced solo
until_true is_synced user

cat >job.sh <<'END'
#!/bin/sh
echo "$SLURM_JOB_NAME $SLURM_CLUSTER_NAME" >>ran
until [ -e "end-${SLURM_JOB_NAME%%-*}" ]; do sleep 0.2; done
END
install -m 666 /dev/null ran
send() { "$1" sbatch --parsable -o /dev/null -J "$2" "${@:3}" job.sh | cut -d';' -f1; }
has_run() { grep -q "^$1 " ran; }

for blow in kill pause; do
  inward=$(send solo "$blow-in" -w n1)
  outward=$(send user "$blow-out" -w head)
  send solo "$blow-after-out" -w n2 -d "afterok:$outward" >/dev/null
  send user "$blow-after-in" -w head -d "afterok:$inward" >/dev/null
  until_true has_run "$blow-in"
  until_true has_run "$blow-out"
  struck=$(leader)
  strike "$blow" "$struck"
  # These are made while nobody leads.
  touch "end-$blow"
  send solo "$blow-meanwhile" -M twin >/dev/null
  until_true leader_is_not "$struck"
  until_true has_run "$blow-after-out"
  until_true has_run "$blow-after-in"
  until_true has_run "$blow-meanwhile"
  until_true prints 'twin|COMPLETED' solo sacct -nXP -j "$inward" -o cluster,state
  mend "$blow" "$struck"
  [[ $blow:$struck != kill:c1 ]] || until_true leader_is c1
  until_true all_are_up
  until_true is_synced solo
  until_true is_synced user
done

until_true prints '' solo squeue --sibling -h
expected=$(for blow in kill pause; do
  printf "$blow-%s\n" 'in twin' 'out solo' 'after-out twin' 'after-in solo' 'meanwhile twin'
done | sort)
expect_output "$expected" sort ran
history() { user sacct --federation -nXP -S now-1day -o jobname,cluster,state | tr '|' ' ' | sort; }
until_true prints "${expected//$'\n'/$' COMPLETED\n'} COMPLETED" history
