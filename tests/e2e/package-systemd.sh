#!/usr/bin/env bash
# A clean root with the package boots under its own systemd, on cgroup v2. See package/in-guest.sh.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/package/lib.sh
source "$HARNESS/../../package/lib.sh"

install_package munge
make_host guest
put guest /etc/hostname <<<guest
put guest /etc/hosts <<<'127.0.0.1 localhost guest'
put guest /root/check 755 <"$HARNESS/../../package/in-guest.sh"
put guest /root/waits.sh <"$HARNESS/waits.sh"
put guest /etc/slurm/cgroup.conf <<<$'ConstrainCores=yes\nConstrainRAMSpace=yes'
put guest /etc/slurm/slurm.conf <<'CONF'
ClusterName=booted SlurmctldHost=guest SlurmUser=slurm AuthType=auth/munge MessageTimeout=60
StateSaveLocation=/var/lib/slurm/slurmctld SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/cgroup TaskPlugin=task/cgroup DefMemPerCPU=100
NodeName=guest CPUs=2 RealMemory=500
PartitionName=all Nodes=ALL Default=YES
CONF
put guest /etc/systemd/system/check.service <<'UNIT'
[Unit]
Requires=multi-user.target
After=multi-user.target
[Service]
Type=oneshot
ExecStart=/root/check
ExecStopPost=/bin/sh -c 'echo $$EXIT_STATUS >/run/out/status; busybox reboot -f'
StandardOutput=tty
UNIT
# The emulated processor is slow enough for systemd to give up on a service.
put guest /etc/systemd/system.conf <<<$'[Manager]\nDefaultTimeoutStartSec=10min'
on guest systemctl --quiet --root=/ enable slurmctld slurmd slurmrestd
on guest systemctl --quiet --root=/ mask getty.target ldconfig.service
on guest rm /usr/sbin/policy-rc.d
stop_host guest

mkdir "$TOP/root"
mount -t overlay -o "ro,lowerdir=$TOP/hosts/guest/upper:$LAYERS" overlay "$TOP/root"
status=0
XDG_CACHE_HOME=$REAL_CACHE VM_ROOT=$TOP/root VM_TIMEOUT=800 bash "$HARNESS/../../isolation/vm.sh" \
  exec /lib/systemd/systemd --unit=check.service --show-status=no || status=$?
umount "$TOP/root"
exit "$status"
