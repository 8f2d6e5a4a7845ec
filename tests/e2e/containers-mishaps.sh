#!/usr/bin/env bash
# What must not cost a user their work, or the cluster a node.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/containers/lib.sh
source "$HARNESS/../../containers/lib.sh"
needs_containers
new_rootfs "$TOP/image"
mksquashfs "$TOP/image" base.sqsh -quiet -no-progress
touch "$TOP/image/other"
mksquashfs "$TOP/image" other.sqsh -quiet -no-progress
mkdir -p "$CLUSTER/spool/c2"
mount -t tmpfs -o size=40m,mode=755 tmpfs "$CLUSTER/spool/c2"
trap 'status=$?; set +e; umount -l "$CLUSTER/spool/c2"; (exit $status); clean_up' EXIT
start_cluster
inside() { user srun -w c1 --container-image=base.sqsh "$@"; }

# A container fills the spool's disk, and the node serves on.
expect_error 'No space left' user srun -w c2 --container-image=base.sqsh --container-name=fat dd if=/dev/zero of=/big bs=1M count=100
expect_output hello as user2 srun -w c2 echo hello
expect_error 'is full' user srun -w c2 --container-name=fat true
user drover images rm fat >/dev/null
user srun -w c2 --container-image=base.sqsh true

inside --container-remap-root --container-save=closed.sqsh sh -c 'echo secret >/shadow; chmod 0 /shadow'
expect_output secret unsquashfs -cat closed.sqsh shadow
for place in /absent/x.sqsh "$PWD"; do
  expect_error "cannot start the container: cannot save the container as $place" inside --container-save="$place" true
done

# A job from inside starts in the node's folder, whether or not the container has it.
install -d -o user1 mounted
for pair in "/:$PWD" "/data:$PWD/mounted"; do
  job=$(inside --container-mounts="$PWD/mounted:/data" --container-workdir="${pair%:*}" sbatch --parsable --wrap pwd)
  await "$job" COMPLETED
  expect_output "${pair#*:}" cat "${pair#*:}/slurm-$job.out"
done
expect_error 'cannot reach the nodes' inside --container-unshare=net srun true

expect_output /other user salloc -Q -w c1 --container-image=base.sqsh --container-name=job srun --container-image=other.sqsh ls /other
expect_error 'give the mode create to that srun' user salloc --container-image=base.sqsh --container-name=new:create true

for source in base.sqsh mounted base.sqsh; do
  inside --container-name=stubs --container-mounts="$PWD/$source:/data" test -e /data
done
