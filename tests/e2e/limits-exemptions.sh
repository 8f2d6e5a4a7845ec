#!/usr/bin/env bash
# An owner can't stretch what an operator has exempted from limits.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
start_cluster AccountingStorageEnforce=limits,safe
sacctmgr -i add account lab GrpTRESMins=cpu=10 >/dev/null
sacctmgr -i add user user1 account=lab >/dev/null
cd "$CLUSTER/home/user1"

exempted() {
  job=$(as user1 sbatch --parsable -H -t 20 --wrap true)
  scontrol update JobId="$job" NumCPUs=2
}
exempted
as user1 scontrol release "$job"
await "$job" COMPLETED

exempted
as user1 scontrol update JobId="$job" TimeLimit=50
as user1 scontrol release "$job"
expect_output AssocGrpCPUMinutesLimit squeue -h -j "$job" -o %r
