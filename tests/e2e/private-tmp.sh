#!/usr/bin/env bash
# job_container/tmpfs: each job has its own /tmp and /dev/shm, until it ends in whatever way.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/mpi/programs.sh
source "$HARNESS/../../mpi/programs.sh"
# shellcheck source=tests/e2e/lib/registry.sh
source "$HARNESS/registry.sh"
needs_image_tools
command -v pamtester >/dev/null || skip "this test needs pamtester"
build_all_reduce openmpi
use_loopback

# Jobs must see the cluster's files, which lie in /tmp. Only this test sees these mounts.
away=$(find /srv /mnt /media -maxdepth 0 -empty -print -quit 2>/dev/null || true)
[[ -n $away ]] || skip "this test needs /srv, /mnt or /media to be empty"
mount -t tmpfs -o mode=755 away "$away"
mount -t tmpfs -o mode=755 run /run
mount --make-shared "$away"
mkdir "$away"/{top,bin,late,extra}
mount --bind "$TOP" "$away/top"
mount --bind "$BIN" "$away/bin"
CLUSTER=$away/top/lab PATH=$away/bin:$PATH SLURM_CONF=$away/top/lab/slurm.conf
cd "$CLUSTER/work"
base=$CLUSTER/base

script() { printf '#!/bin/sh\n%s\n' "$2" >"$CLUSTER/$1" && chmod +x "$CLUSTER/$1"; }
script init "echo init \$SLURM_JOB_ID \$SLURM_JOB_MOUNTPOINT_SRC >>$CLUSTER/calls; ! [ -e $CLUSTER/refuse ]"
script clone "nsenter --mount=\$SLURM_NS sh -c 'echo \$SLURM_JOB_USER >>/dev/shm/cloned'"
script farewell "nsenter --mount=\$SLURM_NS cat /dev/shm/cloned >>$CLUSTER/calls"
cat >"$CLUSTER/job_container.conf" <<END
AutoBasePath=true
BasePath=$base/%n
NodeName=c1 InitScript=$CLUSTER/init CloneNSScript=$CLUSTER/clone CloneNSEpilog=$CLUSTER/farewell
NodeName=c2 Shared=true Dirs=/tmp,/dev/shm,$away/extra
NodeName=g1 BasePath=none
NodeName=g2 Dirs=$CLUSTER/spool
END
echo "CacheFolder=$CLUSTER/cache/%n" >"$CLUSTER/containers.conf"
mounts=$(wc -l </proc/self/mountinfo)
start_cluster JobContainerType=job_container/tmpfs
is_clear() { [[ -z $(find "$base"/c[12] "$CLUSTER"/spool/c[12]/*/private -mindepth 1 -print -quit) ]]; }
in_job() { as user1 srun --jobid="$job" --overlap -N1 -w "$@"; }

# A job's steps on a node share the folders, also after the agent has been killed.
job=$(as user1 sbatch --parsable -N2 -o held.out \
  --wrap 'echo disk >/tmp/mine; echo memory >/dev/shm/mine; readlink /proc/self/ns/mnt; sleep 1000')
await_file held.out
kill_daemon c1
start_daemons
expect_output $'disk\nmemory\nuser1' in_job c1 cat /tmp/mine /dev/shm/mine /dev/shm/cloned
expect_output "$(<held.out)" in_job c1 readlink /proc/self/ns/mnt
expect_output '' in_job c2 find /tmp /dev/shm -mindepth 1 -not -name 'drover-*'
expect_output disk cat "$base/c1/$job".*/0_tmp/mine
expect_output "init $job $(echo "$base/c1/$job".*)" cat "$CLUSTER/calls"
expect_equal "$mounts" "$(wc -l </proc/self/mountinfo)" "the host has gained mounts"

# Other jobs don't, not even the same user's. A node without a BasePath has the host's.
expect_status 1 as user1 srun -Q -w c1 test -e /tmp/mine -o -e /dev/shm/mine -o -e "$TOP"
expect_error "Permission denied" as user2 sh -c "cd $base/c1/$job.*/ || ls $(echo "$base/c1/$job".*)"
as user1 srun -p gpu -w g1 test -e "$TOP"
expect_match "jobs need SlurmdSpoolDir" sinfo -h -n g2 -o %E

# Only with Shared does a job see what the host mounts later.
mount -t tmpfs late "$away/late"
touch "$away/late/file"
in_job c2 test -e "$away/late/file"
expect_status 1 in_job c1 test -e "$away/late/file"
in_job c2 touch "$away/extra/own"
expect_output '' ls "$away/extra"

expect_output 'size 4 sum 6 nodes 0 0 2 2' as user1 srun --mpi=pmix -N2 --ntasks-per-node=2 ./openmpi
# srun does not wait for its job's clean-up, which takes logins and writes to `calls`.
is_alone() { [[ $(squeue -ah -o %A) == "$job" ]]; }
until_true is_alone

# So do its containers, and its user's logins.
mount -t tmpfs -o mode=755 pam /etc/pam.d
cat >/etc/pam.d/sshd <<END
session required $BIN/pam_drover.so nodename=c1
session required pam_exec.so stdout /bin/cat /tmp/mine
END
expect_match '^disk$' pamtester sshd user1 open_session
new_rootfs tree
mksquashfs tree env.sqsh -quiet -no-progress -mem 64M -noD
expect_output memory in_job c1 --container-image=env.sqsh /bin/cat /dev/shm/mine

# What the job leaves is removed, and its links are not followed.
echo kept >"$CLUSTER/kept"
in_job c1 sh -c "mkdir /tmp/locked; ln -s $CLUSTER /tmp/locked/link; chmod 0 /tmp/locked"
: >"$CLUSTER/calls"
scancel "$job"
await_empty
is_clear
expect_output $'kept\nuser1' cat "$CLUSTER/kept" "$CLUSTER/calls"

# A node that goes down under a job runs no epilog for it.
job=$(as user1 sbatch --parsable -w c2 --no-requeue -o down.out --wrap 'touch /tmp/x; echo up; sleep 1000')
await_file down.out
kill_daemon c2
scontrol update nodename=c2 state=down reason=test
await_empty
expect_status 1 is_clear
start_daemons
until_true is_clear

# Nor does a killed supervisor leave anything.
job=$(as user1 sbatch --parsable -w c1 --no-requeue -o killed.out --wrap 'touch /tmp/x; echo $PPID; sleep 1000')
await_file killed.out
kill -KILL "$(<killed.out)"
await_empty
until_true is_clear

touch "$CLUSTER/refuse"
expect_status 1 as user1 srun -Q -w c1 true 2>/dev/null
until_true grep "InitScript $CLUSTER/init exited with 1" "$CLUSTER"/log/*
await_empty
expect_output drained sinfo -h -n c1 -o %T
is_clear
