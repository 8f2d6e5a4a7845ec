#!/usr/bin/env bash
# drover why, for a job that preempts or will.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster PreemptType=preempt/partition_prio PreemptMode=CANCEL PreemptExemptTime=10:00 \
  'PartitionName=cheap Nodes=c1 GraceTime=300' 'PartitionName=urgent Nodes=c1 PriorityTier=5'

victim=$(submit -p cheap -c8 -t 60 --wrap 'exec sleep 600')
await "$victim" RUNNING
urgent=$(submit -p urgent --wrap true)
expect_match "can preempt your job $victim in (9|10) min" drover why "$urgent"
expect_match 'should start in (14|15) min' drover why "$urgent"

sed -i /^PreemptExemptTime/d "$SLURM_CONF"
scontrol reconfigure
is_preempting() { drover why "$urgent" | grep -E "preempting your job $victim, whose grace time ends in [45] min"; }
until_true is_preempting
expect_match 'should start on c1 in [45] min' drover why "$urgent"
