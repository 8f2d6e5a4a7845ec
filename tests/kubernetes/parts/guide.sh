#!/usr/bin/env bash
# The guide's manifest, on a Kubernetes with no storage class: MPI, drains, and lost pods.
# shellcheck source=tests/kubernetes/lib.sh disable=SC2016
source "$(dirname "$0")/../lib.sh"

CLUSTER=doks-slurm-cluster
first=$CLUSTER-slurmd-0 second=$CLUSTER-slurmd-1
new_space
add_claim nfs-storage "$WORK/shared"
mkdir -p shared/tests/build
# Not MPICH, which can hang in MPI_Finalize over UCX's TCP, under its own launcher too.
mpicc.openmpi "$PROJECT/tests/mpi/all_reduce.c" -o shared/tests/build/all_reduce

step "the guide's manifest becomes Ready"
k apply -f "$PROJECT/deploy/examples/minimal.yaml" >/dev/null
began=$SECONDS
await_ready "${READY_SECONDS:-30}"
step "Ready after $((SECONDS - began)) s"
expect "$first idle"$'\n'"$second idle" nodes
eventually "$CLUSTER*True*Running*2*0*0*0*" k get slurmclusters --no-headers
eventually '*is lost if that host is*' condition DurableStorage message
expect_error "storage can't be changed" change '{slurmctld: {storage: {size: 1Gi}}}'

step "a two-node all-reduce, with each pod's GPU"
expect 'size 2 sum 1 nodes 0 1' login srun --nodes=2 --ntasks-per-node=1 tests/build/all_reduce
expect "" login sh -c 'ldd /usr/lib/*/openmpi/lib/openmpi3/*.so | sed -n "/not found/p"'
show='echo "$(hostname) $SLURM_GPUS_ON_NODE ${CUDA_VISIBLE_DEVICES-none}"'
expect "$first 1 0"$'\n'"$second 1 0" sorted login srun --nodes=2 --ntasks-per-node=1 sh -c "$show"
expect "$first  none" login srun -w "$first" --gpus=0 sh -c "$show"
eventually "$(pod_field "$second" .status.podIP) *" login srun -w "$first" getent hosts "$second"

step "a cordon is a drain, and the budget covers the busy pod"
job=$(hold_job long -w "$second")
await_start long
login scontrol update "NodeName=$first" State=DRAIN Reason=mine
kubectl cordon node1 >/dev/null
eventually 'operator: host node1 is cordoned' drain_reason "$second"
eventually true pod_field "$second" .metadata.labels.drover/busy
expect_error 'disruption budget' evict "$second" '"dryRun": ["All"]'
kubectl uncordon node1 >/dev/null
eventually none drain_reason "$second"
expect mine drain_reason "$first"
login scontrol update "NodeName=$first" State=RESUME

step "an eviction with no cordon is a drain, which can be called off, or ends with a new pod"
# The webhook is passed over until kube-proxy knows its Service, so this asks as often as it takes.
evict_busy() { ! evict "$1" 2>/dev/null && pod_field "$1" .metadata.annotations.drover/evicted; }
eventually '?*' evict_busy "$second"
eventually 'operator: its pod is being evicted' drain_reason "$second"
k annotate pod "$second" drover/evicted- >/dev/null
eventually none drain_reason "$second"
brief=$(hold_job brief -w "$first")
await_start brief
evicted=$(pod_field "$first" .metadata.uid)
eventually true pod_field "$first" .metadata.labels.drover/busy
eventually '?*' evict_busy "$first"
eventually "$first draining" nodes -n "$first"
release brief
await_completion brief "$brief"
eventually yes is_replaced "$first" "$evicted"
eventually "$first idle" nodes -n "$first"

step "scaling in takes the idle node, and then waits for the job"
k scale "slurmcluster/$CLUSTER" --replicas 1 >/dev/null
eventually "$second mixed" nodes
expect "$second" pods_of slurmd
k scale "slurmcluster/$CLUSTER" --replicas 0 >/dev/null
eventually "$second draining" nodes

step "the controller's pod and the operator's are deleted, and no job is lost"
held=$(hold_job held --hold)
# The next operator finds a spec with a mistake, and must go by the one before it.
change '{extraConf: KilWait=9, slurmd: {replicas: 2}}'
eventually InvalidSpec condition Ready reason
controller=$(pod_field "$CLUSTER-controller-0" .metadata.uid)
k delete pod "$CLUSTER-controller-0" --wait=false >/dev/null
operator_pods delete >/dev/null
eventually yes is_replaced "$CLUSTER-controller-0" "$controller"
eventually "*drover_operator_jobs{namespace=\"$SPACE\",cluster=\"$CLUSTER\",state=\"running\"} 1*" operator_metrics
eventually "$job RUNNING"$'\n'"$held PENDING" sorted login squeue -h -o '%i %T'
expect "" pod_field "$second" .metadata.deletionTimestamp
release long
await_completion long "$job"
eventually "" pods_of slurmd
eventually "" nodes

step "autoscaling from zero, for a pending job, and back, even while a later spec can't be applied"
change '{extraConf: null, slurmd: {replicas: 0, autoscaling: {maxReplicas: 3, idleSeconds: 3}}}'
eventually "$first idle~*-2 idle~" nodes
expect "" pods_of slurmd
eventually '*maxReplicas*' k get configmap "$CLUSTER-applied" -o 'jsonpath={.data.spec}'
change '{login: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}}'
eventually "cannot apply the Deployment $CLUSTER-login: *" condition Ready message
login scontrol update "JobId=$held" NumNodes=2
login scontrol release "$held"
await_start held
expect "$first $second" pods_of slurmd
release held
await_completion held "$held"
eventually "" pods_of slurmd
change '{login: null}'

step "a pod that is deleted waits for its job, and its agent may crash"
job=$(hold_job last -w "$first")
await_start last
k exec "$first" -- sh -c 'kill -KILL "$(cat /var/run/slurmd.pid)"'
k delete pod "$first" --wait=false >/dev/null
eventually 'operator: its pod is stopping' drain_reason "$first"
release last
await_completion last "$job"

step "deleting the cluster under a job leaves only its data"
hold_job cut >/dev/null
await_start cut
eventually '*PodCreated*' k get events --field-selector involvedObject.kind=SlurmCluster
delete_cluster
expect persistentvolumeclaim/nfs-storage k get all,secrets,persistentvolumeclaims -o name
[[ -e /var/lib/drover/$SPACE/$CLUSTER-controller-0/state/drover.lock ]]
