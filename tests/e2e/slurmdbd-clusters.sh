#!/usr/bin/env bash
# -M across two clusters of one slurmdbd, of which one brings its own accounts and history.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/site.sh
source "$HARNESS/site.sh"
start_site
sacctmgr -iQ add account arts
sacctmgr -iQ add qos slow
sacctmgr -iQ add user user2 account=arts

# far starts with a store of its own, whose ids mean something else here.
start_sibling AccountingStorageType=accounting_storage/none AccountingStorageEnforce=limits
on_far sacctmgr -iQ add qos fast
on_far sacctmgr -iQ add account science qos=fast
on_far sacctmgr -iQ add user user1 account=science maxjobs=1
old=$(on_far as user1 sbatch --parsable --wait -J old --wrap 'sleep 1')
running=$(on_far as user1 sbatch --parsable --wrap 'sleep 1000')
on_far await "$running" RUNNING
on_far scontrol update node=f1 state=drain reason=moving
on_far scontrol update node=f1 state=resume
pid=$(<"$CLUSTER/far/slurmctld.pid")
kill "$pid"
until_true has_ended "$pid"
write_sibling_config AccountingStorageEnforce=limits
on_far slurmctld
has_moved() { [[ $(sacct -M far -naP -j "$old" -o cluster,jobname,state,qos) == $'far|old|COMPLETED|fast\nfar|batch|COMPLETED|' ]]; }
until_true has_moved
expect_output $'far|science|1\nlab|arts|' sacctmgr -nP show assoc user=user1,user2 format=cluster,account,maxjobs
expect_output 'far|moving' sacctmgr -nP show events all_clusters node format=cluster,reason
expect_match '^Add Accounts$' sacctmgr -nP show transaction account=science format=action
expect_match '^far\|science\|user1\|[1-9]' sreport -anP -t seconds cluster AccountUtilizationByUser start=now-1hour end=now format=cluster,account,login,used
expect_match '^ *science\|user1\|[1-9]' sshare -M far -anP -o account,user,rawusage
expect_output "$(sacctmgr -nP show assoc user=user1 format=id)" sacct -M far -nXP -j "$running" -o associd

# The job that ran on still counts against its limit.
waiting=$(as user1 sbatch -M far --parsable --wrap true)
expect_equal "$((running + 1));far" "$waiting"
on_far await_reason "${waiting%;*}" AssocMaxJobsLimit
expect_match "^ *${waiting%;*} " sprio -M far -h
sacctmgr -iQ modify user user1 set maxjobs=-1
on_far await "${waiting%;*}" COMPLETED

expect_output 'Submitted batch job 100001 on cluster lab' sbatch -M all -w c1 --exclusive --wrap 'sleep 1000'
await 100001 RUNNING
expect_match ' on cluster far$' sbatch -M lab,far --wrap true
on_far await $((running + 2)) COMPLETED
expect_output $'CLUSTER: far\nNODELIST\nf1\n\nCLUSTER: lab\nNODELIST\nc1' squeue -M lab,far -o %N
expect_match "^far  +$running " squeue -h -M all
expect_output $'CLUSTER: far\nNODELIST\nf1' sinfo -M far -o %N
expect_match '^NodeName=f1 ' as user1 scontrol -M far show node
expect_error 'Only one cluster' scontrol -M all ping
expect_error "No cluster 'nope' known by database" squeue -M nope
expect_output $'far\nlab' sh -c 'sacct -LanXP -o cluster | uniq'
expect_output $'far\nf1' srun -M far printenv SLURM_CLUSTER_NAME SLURMD_NODENAME
expect_output f1 salloc -Q -M far srun printenv SLURMD_NODENAME

expect_status 210 as user2 scancel -M far "$running"
scancel -M all --state=running
await_empty
on_far await_empty
