#!/usr/bin/env bash
# `drover up` on a site's slurm.conf, which names a SlurmUser and no folders: by root, then by a user.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/lone_daemons.sh
source "$HARNESS/lone_daemons.sh"
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -m 755 "$TOP/site"
name=site$$
export SLURM_CONF=$TOP/site/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=$name
SlurmctldHost=ctl
SlurmUser=user2
NodeName=ctl CPUs=1
PartitionName=all Nodes=ALL Default=YES
END
start_daemons
scontrol reconfigure
drover check >findings || fail "$(<findings)"
expect_match 'slurmctld is running' cat findings
expect_match 'slurmd is running' cat findings
expect_match "the state is kept in $CLUSTER/state" cat findings
cp "$SLURM_CONF" unedited
echo StateSaveLocation=/proc/nowhere >>"$SLURM_CONF"
expect_status 1 drover check >findings
expect_match 'the disk of /proc/nowhere is full or read-only' cat findings
cp unedited "$SLURM_CONF"

# Root's word lets a controller go on that has lost its log.
sbatch -Q -W -o /dev/null --wrap true
sacct >/dev/null
kill_daemon slurmctld
rm "$CLUSTER"/state/log-*
expect_error "touch $CLUSTER/state/accept-loss" start_daemons
install -o user1 /dev/null "$CLUSTER/state/accept-loss"
expect_error "touch $CLUSTER/state/accept-loss" start_daemons
rm "$CLUSTER/state/accept-loss"
touch "$CLUSTER/state/accept-loss"
start_daemons
drover down --dir "$CLUSTER" >/dev/null

# The key is in root's own folder, which SlurmUser can't enter.
printf '%s\n' StateSaveLocation="$CLUSTER/state" SlurmctldLogFile=/dev/null >>"$SLURM_CONF"
mkdir -m 700 "$TOP/closed"
drover up --dir "$TOP/closed/lab" --config "$SLURM_CONF" >/dev/null
said=$(scontrol reconfigure 2>&1) || true
drover down --dir "$TOP/closed/lab" >/dev/null
expect_equal '' "$said"
cp unedited "$SLURM_CONF"
expect_output slurm.conf ls "$TOP/site"

# The folder that root's sockets were in does not hide the user's.
own=$CLUSTER/home/user1/lab
as user1 drover up --dir "$own" --config "$SLURM_CONF" >/dev/null
said=$(as user1 srun -D / id -un 2>&1) || true
as user1 drover check >findings || true
as user1 drover down --dir "$own" >/dev/null
rmdir "/tmp/drover-$(id -u user1)/$name"
rmdir --ignore-fail-on-non-empty "/tmp/drover-$(id -u user1)"
expect_equal user1 "$said"
expect_match '^This host is ready' cat findings
