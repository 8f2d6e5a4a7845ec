#!/usr/bin/env bash
# The package on a controller and four nodes, with MUNGE, from files as an old guide would have them.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/isolation/lib.sh
source "$HARNESS/../../isolation/lib.sh"
needs_cgroups
# shellcheck source=tests/package/lib.sh
source "$HARNESS/../../package/lib.sh"

install_package munge
for field in Provides Replaces Conflicts; do
  for name in slurm-wlm slurmd slurmctld slurmdbd slurm-client; do
    expect_match "(^| )$name( |,|$)" dpkg-deb --field "$PACKAGE" $field
  done
done
expect_match '^munge\b' dpkg-deb --field "$PACKAGE" Recommends

nodes=(node{1..4})
for host in controller "${nodes[@]}"; do make_host "$host"; done
connect controller "${nodes[@]}"
expect_output '' on controller dpkg --verify drover
expect_output 64030 on controller id -u slurm
on controller ls /usr/share/man/man1/{sbatch,slurmd,drover-check}.1.gz /usr/share/bash-completion/completions/srun \
  /lib/systemd/system/slurm{ctld,d,dbd}.service >/dev/null

# Old names and paths, folders that nobody made, two settings on a line, blanks at the ends of
# lines, comments in another script, keys for credentials that don't exist, and a stray "...".
cpus=$(nproc)
sed 's/$/ /' >slurm.conf <<CONF
# 한국어 주석
ControlMachine=controller
ClusterName=my_lab
AuthType=auth/munge
SlurmdPort=6818 SlurmctldPort=6817
StateSaveLocation=/var/spool/slurm-llnl/state
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldLogFile=/var/log/slurmctld.log
SlurmdLogFile=/var/log/slurmd.log
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmdPidFile=/run/slurm/slurmd.pid
JobCredentialPrivateKey=/var/spool/slurm-llnl/private.pem
JobCredentialPublicCertificate=/var/spool/slurm-llnl/public.pem
SlurmdTimeout=300
SlurmctldTimeout=300
ReturnToService=1
ProctrackType=proctrack/cgroup
TaskPlugin=task/affinity
SchedulerType=sched/backfill
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory

NodeName=node[1-4] CPUs=$cpus RealMemory=800 State=UNKNOWN
PartitionName=debug Nodes=node[1-4] Default=YES MaxTime=INFINITE State=UP
CONF
printf '%s \n' CgroupAutomount=yes 'CgroupReleaseAgentDir="/etc/slurm-llnl/cgroup"' Constrain{Cores,RAMSpace,Devices}=yes \
  'AllowedDevicesFile="/etc/slurm-llnl/devices.conf"' >cgroup.conf
printf '%s \n' /dev/nvidia{ctl,-uvm,0} '/dev/nvidia1 ...' >devices.conf

for host in controller "${nodes[@]}"; do
  for file in slurm cgroup devices; do put "$host" /etc/slurm-llnl/$file.conf <$file.conf; done
  start_munge "$host"
done
expect_match 'warning: .*devices.conf:4: .\.\.\.. is not a device' on controller drover check /etc/slurm-llnl

on controller slurmctld
for node in "${nodes[@]}"; do on "$node" slurmd; done
all_idle() { [[ $(on controller sinfo -h -o '%T %N') == 'idle node[1-4]' ]]; }
until_true all_idle
expect_match "is not a device's path" on node1 cat /var/log/slurmd.log
expect_output '' on controller find /etc/slurm /etc/slurm-llnl -name '*.key'
for host in controller node1; do expect_match '^This host is ready' on $host drover check; done

as_user controller srun -N4 sh -c 'echo $(hostname) $(id -un)' | sort >hosts
expect_output "$(printf '%s user1\n' "${nodes[@]}")" cat hosts
as_user node3 sbatch --wait -w node2 -o out --wrap 'srun cat /proc/self/cgroup' >/dev/null
expect_match '/drover-node2-.*/step_0' cat "$CLUSTER/home/user1/out"
expect_output $'user1|COMPLETED\nuser1|COMPLETED' on controller sacct -aXnP -S now-1hour -o user,state

for node in "${nodes[@]}"; do stop_daemon "$node" /run/slurm/slurmd.pid; done

# Removing the package leaves what is the site's.
on controller dpkg --purge drover >/dev/null
on controller ls /etc/slurm-llnl/slurm.conf /var/spool/slurm-llnl/state/history.db >/dev/null
expect_status 1 on controller test -e /usr/sbin/slurmctld
