#!/usr/bin/env bash
# drover check on files, scripts and this host.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"

# expect_check STATUS FILE...: the rest of the test reads the answer in `said`.
expect_check() {
  local status=0
  drover check "${@:2}" >said || status=$?
  ((status == $1)) || fail "status $status from: drover check ${*:2}"$'\n'"$(<said)"
}
said() { expect_match "$1" cat said; }

mkdir site
cat >site/slurm.conf <<'END'
ClusterName=lab ControlMachine=head
SrunPortRange=60001-63000
KillWiat=3
MCSPlugin=mcs/account UsePAM=0
SchedulerParameters=bf_interval=60,bf_whatever
GresTypes=gpu
NodeName=n[1-3] CPUs=4 Gres=gpu:1
PartitionName=all Nodes=n[1-4]
END
printf '%s\n' ConstrainCores=perhaps CgroupAutomount=yes >site/cgroup.conf
printf '%s\n' 'Name=gpu File=/dev/nvidia0 Cores=7-9' >site/gres.conf
printf '%s\n' StorageType=accounting_storage/mysql StoragePass=hunter2 PurgeJobAfter=soon >site/slurmdbd.conf

# All that is wrong is told at once, and a line's fault once, whatever the number of nodes.
expect_check 1 site
said '^site/slurm.conf:1: warning: ControlMachine is read as SlurmctldHost$'
said '^site/slurm.conf:2: ignored: SrunPortRange: '
said '^site/slurm.conf:3: error: .*did you mean KillWait'
said '^site/slurm.conf:4: error: MCSPlugin: not supported.*remove it$'
said '^site/slurm.conf:5: ignored: SchedulerParameters=bf_interval=60: '
said '^site/slurm.conf:5: warning: SchedulerParameters=bf_whatever '
said '^site/slurm.conf:8: error: .*n4'
said '^site/cgroup.conf:1: error: .*YES'
said '^site/cgroup.conf:2: ignored: '
said '^site/slurmdbd.conf:3: error: '
expect_output 1 grep -c '^site/gres.conf:1: ' said
expect_status 1 grep -i -e usepam -e hunter2 said
expect_check 1 -q site/cgroup.conf
expect_output site/cgroup.conf:1 cut -d: -f1,2 said

sed -i 's/KillWiat/KillWait/; s,mcs/account,mcs/none,; s/n\[1-4\]/ALL/' site/slurm.conf
rm site/{cgroup,slurmdbd}.conf
echo 'Name=gpu File=/dev/nvidia0' >site/gres.conf
expect_check 0 site/slurm.conf site/gres.conf
said '^Accepted: 0 errors, '
printf '%s\n' /dev/null '/dev/nvidia1 ...' >site/allowed.conf
expect_check 0 site/*
said 'allowed.conf:2: .* is not a device'
echo 'function slurm_job_submit(' >site/job_submit.lua
expect_check 1 site/job_submit.lua
said 'error: .*job_submit.lua:2: '
# `drover up` writes such a file on a host without GPUs.
mkdir bare
echo '# None' >bare/gres.conf
expect_check 0 bare/gres.conf
expect_status 1 grep 'only its form' said
expect_check 1 site/absent.conf
said '^site/absent.conf: error: .*No such file'

cat >job.sh <<'END'
#!/bin/bash
#SBATCH --job-name=night run
#SBATCH --time=soon
#SBATCH –-nodes=2
#SBATCH --network=ib
set -u
#SBATCH --time=7
END
expect_check 1 job.sh
said '^job.sh:2: error: .run. is not an option'
said '^job.sh:3: error: .*time'
said '^job.sh:4: error: an en dash'
said '^job.sh:5: ignored: --network: '
said 'warning: .*line 7 is not applied.*line 6'
sed -i '2,4d; s/$/\r/' job.sh
expect_check 0 job.sh
printf '#!/bin/sh\n#SBATCH --mem=1G\n#SBATCH --mem-per-cpu=1G\n' >both
expect_check 1 both
said 'mutually exclusive'
printf '#!/bin/sh\n#SBATCH --array=3-1\n' >array
expect_check 1 array

# The host, as the controller and as a node.
write_config AuthType=auth/slurm
start_daemons
expect_check 0 -N c1
said '^role: ok: the controller, and node c1$'
said '^key: ok: '
said '^ports: ok: slurmd is running$'
said '^controller: ok: '
said '^hardware: ok: '
said '^database: .* MiB free$'

expect_check 1 -N nope
expect_status 1 grep '^role: ok' said

# A slurmdbd that keeps all in a file needs no database server.
printf '%s\n' AuthType=auth/slurm DbdHost=localhost DroverStorageFile=accounts.db >"$CLUSTER/slurmdbd.conf"
chmod 600 "$CLUSTER/slurmdbd.conf"
expect_check 0 -N c1
expect_status 1 grep "slurmdbd's login" said
rm "$CLUSTER/slurmdbd.conf"

sed -i '/^SlurmdParameters/d; s/RealMemory=[0-9]*/RealMemory=900000000/' "$SLURM_CONF"
echo 'NodeName=g1 Name=gpu Type=A100 File=/dev/absent[0-3]' >"$CLUSTER/gres.conf"
printf '%s\n' "CgroupMountpoint=$WORK" ConstrainDevices=yes >"$CLUSTER/cgroup.conf"
echo Prolog=/absent/prolog >>"$SLURM_CONF"
chmod 644 "$CLUSTER/drover.key"
expect_check 1 -N g1
said '^key: error: '
said '^hardware: error: node g1 would be drained: '
said '^GPUs: error: .*/dev/absent2'
said '^cgroups: error: .*no cgroups are mounted'
said '^hooks: error: Prolog cannot be run: /absent/prolog'
