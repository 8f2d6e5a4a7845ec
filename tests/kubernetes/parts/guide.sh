#!/usr/bin/env bash
# The guide's manifest, on a Kubernetes with no storage class: MPI, drains, and lost pods.
# shellcheck source=tests/kubernetes/lib.sh disable=SC2016
source "$(dirname "$0")/../lib.sh"

CLUSTER=doks-slurm-cluster
first=$CLUSTER-slurmd-0 second=$CLUSTER-slurmd-1
new_space
add_claim nfs-storage "$WORK/shared"
mpicc.mpich "$PROJECT/tests/mpi/all_reduce.c" -o shared/all_reduce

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
expect 'size 2 sum 1 nodes 0 1' login srun --nodes=2 --ntasks-per-node=1 /shared/all_reduce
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
evict() {
  echo "{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$1\"}}" |
    kubectl create --raw "/api/v1/namespaces/$SPACE/pods/$1/eviction" -f -
}
expect_error 'disruption budget' evict "$second"
kubectl uncordon node1 >/dev/null
eventually none drain_reason "$second"
expect mine drain_reason "$first"
login scontrol update "NodeName=$first" State=RESUME

step "scaling in takes the idle node, and then waits for the job"
k scale "slurmcluster/$CLUSTER" --replicas 1 >/dev/null
eventually "$second mixed" nodes
expect "$second" pods_of slurmd
k scale "slurmcluster/$CLUSTER" --replicas 0 >/dev/null
eventually "$second draining" nodes

step "the controller's pod and the operator's are deleted, and no job is lost"
held=$(hold_job held --hold)
k delete pod "$CLUSTER-controller-0" --wait=false >/dev/null
kubectl -n drover-system delete pod -l app.kubernetes.io/name=drover-operator >/dev/null
kubectl -n drover-system rollout status deploy/drover --timeout 120s >/dev/null
operator=$(kubectl -n drover-system get pods -o 'jsonpath={.items[0].status.podIP}')
eventually "*drover_operator_jobs{namespace=\"$SPACE\",cluster=\"$CLUSTER\",state=\"running\"} 1*" \
  busybox wget -qO- "http://$operator:8080/metrics"
eventually "$job RUNNING"$'\n'"$held PENDING" sorted login squeue -h -o '%i %T'
expect "" pod_field "$second" .metadata.deletionTimestamp
release long
await_completion long "$job"
eventually "" pods_of slurmd
eventually "" nodes

step "autoscaling from zero, for a pending job, and back"
change '{slurmd: {autoscaling: {maxReplicas: 3, idleSeconds: 3}}}'
eventually "$first idle~*-2 idle~" nodes
expect "" pods_of slurmd
login scontrol update "JobId=$held" NumNodes=2
login scontrol release "$held"
await_start held
expect "$first $second" pods_of slurmd
release held
await_completion held "$held"
eventually "" pods_of slurmd

step "a pod that is deleted waits for its job, and its agent may crash"
job=$(hold_job last)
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
