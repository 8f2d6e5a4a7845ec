#!/usr/bin/env bash
# The package with MUNGE, MariaDB and slurmdbd on a login host, and a node whose two GPUs go to two
# jobs, set up in the order of a guide for Slurm 19.05.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/isolation/lib.sh
source "$HARNESS/../../isolation/lib.sh"
needs_cgroups
# shellcheck source=tests/package/lib.sh
source "$HARNESS/../../package/lib.sh"

install_package munge mariadb-server
make_host login
make_host gpu1
connect login gpu1
start_munge login
start_munge gpu1

on login install -d -o mysql /run/mysqld
on login setsid -f mariadbd --user=mysql --log-error=/run/mysqld/log
until_true on login mysql -e 'SELECT 1'
on login mysql <<'SQL'
CREATE USER 'slurm'@'localhost' IDENTIFIED BY 'password';
CREATE DATABASE slurm_acct_db;
GRANT ALL ON slurm_acct_db.* TO slurm@localhost;
SQL

put login /etc/slurm-llnl/slurmdbd.conf 600 <<'CONF'
ArchiveEvents=no
AuthType=auth/munge
DbdAddr=localhost
DbdHost=localhost
SlurmUser=slurm
DebugLevel=4
LogFile=/var/log/slurm/slurmdbd.log
PidFile=/var/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=slurm
StoragePass=password
StorageLoc=slurm_acct_db
CONF
on login chown slurm: /etc/slurm-llnl/slurmdbd.conf
on login slurmdbd
expect_output slurm on login ps -o user= -C slurmdbd

cat >slurm.conf <<'CONF'
ClusterName=cluster_name
ControlMachine=login
SlurmUser=slurm
AuthType=auth/munge
CryptoType=crypto/munge
StateSaveLocation=/var/lib/slurm-llnl/slurmctld
SlurmdSpoolDir=/var/lib/slurm-llnl/slurmd
SlurmctldLogFile=/var/log/slurm-llnl/slurmctld.log
SlurmdLogFile=/var/log/slurm-llnl/slurmd.log
SwitchType=switch/none
MpiDefault=none
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
FastSchedule=2
SelectType=select/cons_res
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
JobCompType=jobcomp/none
JobAcctGatherType=jobacct_gather/cgroup
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStorageTRES=gres/gpu
GresTypes=gpu
NodeName=gpu1 Gres=gpu:2 CPUs=16 Sockets=2 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=4000
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
for host in login gpu1; do put $host /etc/slurm-llnl/slurm.conf <slurm.conf; done
# No controller runs yet.
on login sacctmgr add cluster cluster_name <<<y >/dev/null
expect_output cluster_name on login sacctmgr -nP show cluster format=cluster
expect_match . on login mysql -N -u slurm -ppassword slurm_acct_db -e 'show tables'

printf '  %s\n' CgroupAutomount=yes 'CgroupMountpoint="/sys/fs/cgroup"' 'CgroupReleaseAgentDir="/etc/slurm-llnl/cgroup"' '' \
  Constrain{Cores,Devices,RAMSpace}=yes '' 'AllowedDevicesFile="/etc/slurm-llnl/allowed_devices.conf"' |
  put gpu1 /etc/slurm-llnl/cgroup.conf
printf '  %s\n' /dev/{null,zero,urandom,'cpu/*/*','nvidia*'} '' | put gpu1 /etc/slurm-llnl/allowed_devices.conf
printf 'Name=gpu File=/dev/nvidia%s CPUs=%s\n' 0 0-7 1 8-15 | put gpu1 /etc/slurm-llnl/gres.conf
# No driver has these minors, so opening one fails with ENXIO if it is allowed, and EPERM if not.
for i in 0 1; do on gpu1 mknod -m 666 /dev/nvidia$i c 195 20$i; done
put gpu1 /usr/bin/nvidia-smi 755 <<'END'
#!/bin/bash
for file in /dev/nvidia?; do
  [[ $({ : <"$file"; } 2>&1) == *'not permitted' ]] || echo "$file"
done
END

on gpu1 slurmd
on login slurmctld
is_idle() { [[ $(on login sinfo -h -o %T) == idle ]]; }
until_true is_idle
for host in login gpu1; do expect_match '^This host is ready' on $host drover check; done

expect_output '' as_user login srun nvidia-smi
expect_output /dev/nvidia0 as_user login srun --gres=gpu:1 nvidia-smi
until_true is_idle
expect_output "$(printf '/dev/nvidia0\n%.0s' {1..8})" as_user login srun --gres=gpu:1 --ntasks-per-node=8 --mem=1000 nvidia-smi
until_true is_idle

first=$(as_user login sbatch --parsable --gres=gpu:1 -o first --wrap 'nvidia-smi; sleep 600')
await_file "$CLUSTER/home/user1/first"
expect_output /dev/nvidia1 as_user login srun --gres=gpu:1 nvidia-smi
as_user login scancel "$first"
expect_match '^user1\|.*gres/gpu=1' on login sacct -aXnP -j "$first" -o user,alloctres
until_true is_idle
stop_daemon gpu1 /run/slurmd.pid
