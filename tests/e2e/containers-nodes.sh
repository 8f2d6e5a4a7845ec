#!/usr/bin/env bash
# Nodes that lack something for containers, and a cluster without root.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/containers/lib.sh
source "$HARNESS/../../containers/lib.sh"
needs_containers
new_rootfs "$TOP/image"
mksquashfs "$TOP/image" base.sqsh -quiet -no-progress
mkdir -p "$TOP"/cache/{c1,c2,lower,upper,work}
# No overlay can write to an overlay, and c2's disk is too small for the image.
mount -t overlay overlay -o "lowerdir=$TOP/cache/lower,upperdir=$TOP/cache/upper,workdir=$TOP/cache/work" "$TOP/cache/c1"
mount -t tmpfs -o size=256k,mode=755 tmpfs "$TOP/cache/c2"
containers_conf "CacheFolder=$TOP/cache/%n"
start_cluster
inside() { user srun --container-image=base.sqsh "$@"; }

inside -w c1 --container-name=copied touch /written
user srun --container-name=copied test -e /written
expect_match /copy/written find "$TOP/cache/c1" -name written
inside -w c1 test ! -e /written

# As systemd's package leaves /var/log/journal: group 4 may read it, and all that is made in it.
mkdir "$TOP/image/journal"
python3 - "$TOP/image/journal" <<'END'
import os, struct, sys
entries = (0x01, 7, -1), (0x04, 5, -1), (0x08, 5, 4), (0x10, 5, -1), (0x20, 5, -1)
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
for kind in "access", "default":
    os.setxattr(sys.argv[1], f"system.posix_acl_{kind}", acl)
END
TAR_OPTIONS='--xattrs --xattrs-include=system.*' archive_image acl.tar "$TOP/image"
user srun -w c1 --container-image=acl.tar touch /journal/new

job=$(user sbatch --parsable -w c2 -o full --container-image=base.sqsh --wrap true)
await "$job" FAILED
expect_match 'cannot start the container: .*(No space left|is full)' cat full
expect_match 'No space left|is full' user drover why "$job"

bubblewrap=$(command -v bwrap)
mount --bind /dev/null "$bubblewrap"
expect_error 'install the package bubblewrap' inside true
umount "$bubblewrap"
await_empty
expect_output idle sh -c 'sinfo -h -o %T | sort -u'
drover down --dir "$CLUSTER" >/dev/null
umount -l "$TOP"/cache/{c1,c2} # The last supervisor may still be ending.

# The setting belongs to the user namespace in which it is changed.
unshare --user --map-root-user sh -ec 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"' sh \
  drover up --dir "$CLUSTER" --config "$SLURM_CONF" >/dev/null
expect_error 'sysctl user.max_user_namespaces' srun -D / --container-image="$HOME1/base.sqsh" true
drover down --dir "$CLUSTER" >/dev/null

[[ ! -e /etc/slurm/slurm.conf && ! -e /etc/slurm-llnl/slurm.conf ]] || exit 0
unset SLURM_CONF
user drover up >/dev/null
inside --container-name=own sh -c 'squeue -h -o %u >/seen'
expect_output user1 user srun --container-name=own cat /seen
user drover down >/dev/null
