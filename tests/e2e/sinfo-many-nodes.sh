#!/usr/bin/env bash
# A listing of more nodes than one frame holds arrives whole, with its partitions.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/lone_daemons.sh
source "$HARNESS/lone_daemons.sh"
lone_config 'NodeName=m[0001-1100] CPUs=4 RealMemory=1000' 'PartitionName=many Nodes=m[0001-1100]'
slurmctld

expect_output "$(seq -f 'm%04g' 1100)" sinfo -hN -p many -o %N
expect_output 'many 1100' sinfo -h -p many -o '%R %D'
scontrol update nodename=m1100 state=drain reason=last
expect_match 'Reason=last' scontrol show node m1100
expect_equal 1104 "$(scontrol -o show nodes | wc -l)"
