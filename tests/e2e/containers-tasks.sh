#!/usr/bin/env bash
# Tasks fare in a container as they do outside: fences, signals, terminals, usage and the commands.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/containers/lib.sh
source "$HARNESS/../../containers/lib.sh"
# shellcheck source=tests/isolation/lib.sh
source "$HARNESS/../../isolation/lib.sh"
needs_containers
needs_cgroups
new_rootfs "$TOP/image"
touch "$TOP/image/in-image"
mksquashfs "$TOP/image" base.sqsh -quiet -no-progress
make_gpus
chmod 1777 "$DEV"
echo "Name=gpu File=$DEV/nvidia[200-201]" >"$CLUSTER/gres.conf"
one_node 'CPUs=4 Gres=gpu:2' KillWait=60
cgroup_conf Constrain{Devices,RAMSpace}=yes
start_daemons
inside() { user srun --container-image=base.sqsh "$@"; }

# One container for all tasks, in the cgroups of the step.
expect_output 1 bash -c 'sort -u | wc -l' < <(inside -n3 sh -c 'echo $(readlink /proc/self/ns/mnt) $(readlink /proc/self/ns/user)')
inside -n2 sh -c 'touch /dev/shm/$SLURM_PROCID /$SLURM_PROCID; until [ -e /dev/shm/0 -a -e /dev/shm/1 -a -e /0 -a -e /1 ]; do sleep 0.05; done'
expect_match '/job_[0-9.]+/step_0' inside cat /proc/self/cgroup
denied='for gpu in 200 201; do cat /dev/shm/nvidia$gpu 2>&1 | grep -c "not permitted"; done | xargs'
expect_output '0 1' inside --gres=gpu:1 sh -c "$denied"
expect_output '1 1' inside sh -c "$denied"

expect_status 7 inside sh -c 'exit 7' 2>/dev/null
expect_status 139 inside sh -c 'kill -SEGV $$' 2>/dev/null
expect_error 'execve(): gcc: No such file' inside gcc
expect_output piped inside cat <<<piped
expect_output '0: labelled' bash -c 'cat "$0"' <(inside -l -o label-%t echo labelled && cat label-0)
expect_match '^/dev/pts/[0-9]+ sized' script -qefc \
  "setpriv --reuid=user1 --regid=user1 --init-groups srun --pty --container-image=base.sqsh sh -c 'stty size </dev/tty >/dev/null && echo \$(tty) sized'" /dev/null

job=$(user sbatch --parsable -o signals --container-image=base.sqsh --wrap \
  'trap "echo USR1" USR1; trap "echo TERM; exit 5" TERM; echo ready; while :; do sleep 1 & wait; done')
await_file signals
scancel --full --signal=USR1 "$job"
until_true grep USR1 signals
scancel "$job"
await_record "$job"
expect_match '^TERM' cat signals
expect_match '^5:0$' sacct -nP -j "$job.batch" -o exitcode

job=$(user sbatch --parsable -o /dev/null --mem=300 --container-image=base.sqsh --wrap 'dd if=/dev/zero of=/dev/null bs=100M count=1')
await_record "$job"
peak=$(sacct -nP --noconvert -j "$job.batch" -o maxrss)
[[ $peak == *K ]] && peak=$((${peak%K} << 10))
((peak >= 100 << 20)) || fail "a peak of $peak bytes misses the task's"

# The image has no C library. A script's steps use its image, and join its container if that is named.
cat >script <<'END'
#!/bin/sh
#SBATCH -n2 --container-image=base.sqsh
set -e
touch /written
scontrol show job "$SLURM_JOB_ID" | grep -o UserId=user1
srun -n1 sh -c 'test -e /in-image && echo step $(ls /written 2>/dev/null)'
srun -n1 --container-image= --container-name= test ! -e /in-image
sbatch -Q -W -o "$HOME/$1" --wrap 'ls /in-image'
END
user sbatch -Q -W -o unnamed script nested1
expect_output $'UserId=user1\nstep\n/in-image' cat unnamed nested1
user sbatch -Q -W -o named --container-name=box:create --container-remap-root script nested2
expect_output $'UserId=user1\nstep /written\n/in-image' cat named nested2

# A task's prolog is a program of the node's.
add_script "$TOP" prolog 'test -e /in-image || echo export FROM=node'
expect_output $'node\nnode' inside -n2 --task-prolog="$TOP/prolog" sh -c 'test -e /in-image && echo $FROM'
await_empty
until_true no_cgroup_is_left
