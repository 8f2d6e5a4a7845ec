#!/usr/bin/env bash
# Three controllers with MUNGE and slurmdbd. The login host has no daemon, and n2 no slurm.conf.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/failover.sh
source "$HARNESS/failover.sh"
is_registered() { [[ $(user sacctmgr -nP show cluster twin format=ControlHost) == "$1" ]]; }

controllers=(c1 c2 c3)
lay_out folder SlurmctldTimeout=8 SlurmctldParameters=enable_configless \
  AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=10.77.0.1
for host in head c1 c2 c3 n1 n2 login; do start_munged "$host" key; done
printf '%s\n' DbdHost=head SlurmUser=user2 "DroverStorageFile=$WORK/accounts.db" \
  "LogFile=$CLUSTER/log/slurmdbd.log" | on head install -m 600 -o user2 /dev/stdin "$TOP/site/slurmdbd.conf"
on head slurmdbd
for host in c1 c2 c3; do start_controller "$host"; done
until_true leader_is c1
on n1 slurmd
# The first that it names stands by.
on n2 env -u SLURM_CONF slurmd --conf-server c2,c1 --slurm-user user2
until_true nodes_are_up
expect_output "$(printf 'Slurmctld(%s) at c%s is UP\n' primary 1 backup1 2 backup2 3)" user scontrol ping
until_true is_registered c1
begin_load

expect_error 'only root and SlurmUser' user scontrol takeover 2
take_over 2
until_true is_registered c3

# Neither a command that dials by itself nor slurmdbd waits for a leader that closes nothing.
paused=$(controller_pid c3)
strike pause c3
expect_output n2 user srun -w n2 hostname
until_true leader_is_not c3
until_true is_registered "$(leader)"
mend pause c3
until_true has_ended "$paused"

# From another cluster's host, -M finds this one's leader through slurmdbd.
take_over 1
until_true is_registered c2
sed '/^SlurmctldHost=/d; s/ClusterName=twin/ClusterName=other SlurmctldHost=head/' "$TOP/slurm.conf" >"$TOP/other.conf"
strike kill c2
expect_output RUNNING user env SLURM_CONF="$TOP/other.conf" sh -c "squeue -M twin -h -j $long_job -o %T | tail -n 1"
end_load
