#!/usr/bin/env bash
# Limits as users meet them: refusals, reasons, billing, and changes that take effect at once.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
start_cluster AccountingStorageEnforce=limits,qos Licenses=solver:2 AccountingStorageTRES=gres/gpu,license/solver \
  'PartitionName=bill Nodes=g[1-2] AllowAccounts=science TRESBillingWeights=CPU=1.5,Mem=0.25G,GRES/gpu=2.3'
{
  sacctmgr -i add qos short MaxWall=10 Flags=DenyOnLimit
  sacctmgr -i add account science GrpTRES=billing=10
  sacctmgr -i add account physics Parent=science
  sacctmgr -i add account arts
  sacctmgr -i add user user1 Account=physics QOS=normal,short
  sacctmgr -i add user user2 Account=arts
} >/dev/null

policy="Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
expect_output "sbatch: error: QOSMaxWallDurationPerJobLimit
sbatch: error: Batch job submission failed: $policy
exit 1" try as user1 sbatch --qos=short -t 11 --wrap true
expect_output "srun: error: QOSMaxWallDurationPerJobLimit
srun: error: Unable to allocate resources: $policy
exit 1" try as user1 srun --qos=short -t 11 true
expect_error 'Invalid account or account/partition combination' as user2 sbatch -p bill --wrap true
expect_error AssocGrpBilling as user1 sbatch --test-only -p bill -c8 --wrap true
# shellcheck disable=SC2016
expect_output 'physics short' as user1 srun --qos=short -t 5 sh -c 'echo $SLURM_JOB_ACCOUNT $SLURM_JOB_QOS'

go() { as user1 sbatch --parsable -p bill -c3 --gres=gpu:1 -L solver --wrap 'sleep 300'; }
first=$(go) second=$(go)
await "$first" RUNNING
await_reason "$second" AssocGrpBilling
expect_output billing=7,cpu=3,gres/gpu=1,license/solver=1,mem=3000M,node=1 sacct -nXP -j "$first" -o AllocTRES
expect_error "$policy" as user1 scontrol update job "$second" QOS=short
expect_error 'Invalid account' as user1 scontrol update job "$second" Account=arts
expect_error 'Invalid license specification' as user1 scontrol update job "$second" Licenses=solver:3

kill_daemon slurmctld
start_daemons
await_reason "$second" AssocGrpBilling
sacctmgr -i modify account science set GrpTRES=billing=14 >/dev/null
await "$second" RUNNING

loads() { as user1 scontrol show assoc_mgr "$@"; }
expect_match '^    GrpTRES=cpu=N\(6\),mem=N\(6000\),.*,billing=14\(14\),.*license/solver=N\(2\)' loads accounts=science
expect_match '^ClusterName=lab Account=physics UserName=user1\(61001\) .* DefAssoc=Yes GrpJobs=N\(2\) ' loads -o flags=assoc
expect_output 'Current Association Manager state

User Records

UserName=user2(61002) DefAccount=arts DefWckey= AdminLevel=None

No QOS currently cached in Slurm.' loads flags=users,qos users=user2 qos=none
expect_match '^    MaxWallPJ=10$' loads flags=qos qos=short
expect_match '^        MaxJobsPU=N\(2\) MaxJobsAccruePU=N\(0\) MaxSubmitJobsPU=N\(2\)$' loads flags=qos
expect_error "invalid flag 'all'" loads flags=all
expect_error 'too many arguments' scontrol show job 1 2

scancel "$first" "$second"
long=$(as user1 sbatch --parsable --qos=short --hold -t 5 --wrap true)
scontrol update job "$long" TimeLimit=20
scontrol release "$long"
await "$long" COMPLETED

# drover why counts a node once, and tells that a job is charged for more than it asked.
sleeper() { as user2 sbatch --parsable "$@" --wrap 'sleep 300'; }
sacctmgr -iQ modify account arts set GrpTRES=node=1
first=$(sleeper -w c1) second=$(sleeper -w c1) third=$(sleeper -w c2)
await "$first" RUNNING
await "$second" RUNNING
await_reason "$third" AssocGrpNodeLimit
expect_match 'user2 has 1 node ' drover why "$third"
scancel "$third" "$second" "$first"
sacctmgr -iQ modify account arts set GrpTRES=node=-1 MaxTRES=cpu=1
whole=$(sleeper --exclusive)
await_reason "$whole" AssocMaxCpuPerJobLimit
expect_match 'exclusive nodes count in full' drover why "$whole"
scancel "$whole"
