#!/usr/bin/env bash
# MPI on two nodes, inside containers.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/containers/lib.sh
source "$HARNESS/../../containers/lib.sh"
# shellcheck source=tests/mpi/programs.sh
source "$HARNESS/../../mpi/programs.sh"
needs_containers
new_rootfs "$TOP/image"
(cd "$TOP/image/bin" && build_all_reduce mpich openmpi)
add_libraries "$TOP/image" "$TOP"/image/bin/{mpich,openmpi}
mksquashfs "$TOP/image" mpi.sqsh -quiet -no-progress -noI -noD -noF
use_loopback
start_cluster_without_mpi_default

ranks() { user srun -N2 --ntasks-per-node=2 --container-image=mpi.sqsh "$@"; }
expect_output 'size 3 sum 3 nodes 0 0 0' user srun -N1 -n3 --container-image=mpi.sqsh mpich
# UCX sees that these two nodes are one host, and would open descriptors of the other container.
export UCX_POSIX_USE_PROC_LINK=n
expect_output 'size 4 sum 6 nodes 0 0 2 2' ranks mpich
expect_status 7 ranks mpich abort 7 2>/dev/null
# Open MPI's plugins are too many to copy.
expect_output 'size 4 sum 6 nodes 0 0 2 2' \
  ranks --container-mounts=/usr/lib:/usr/lib:ro,/usr/share:/usr/share:ro,/etc/openmpi:/etc/openmpi:ro openmpi
