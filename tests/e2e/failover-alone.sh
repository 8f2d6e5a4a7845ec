#!/usr/bin/env bash
# A site's file with a backup controller, checked and then tried on one host.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"

write_config BackupController=spare BackupAddr=127.0.0.2 SlurmctldTimeout=30
drover check "$SLURM_CONF" >checked 2>&1 || fail "$(<checked)"
! grep -iE 'backup|SlurmctldTimeout' checked || fail 'a setting of failover drew a remark'
echo 'SlurmctldHost=third(127.0.0.1)' | cat "$SLURM_CONF" - >twice.conf
expect_error 'two controllers have the address 127.0.0.1' drover check twice.conf

start_daemons
expect_match 'runs one controller, and no backup' cat "$CLUSTER/log/slurmctld.log"
expect_output $'Slurmctld(primary) at ctl is UP\nSlurmctld(backup) at spare is DOWN' scontrol ping
expect_output ran srun echo ran
