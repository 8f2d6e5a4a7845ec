#!/usr/bin/env bash
# A pool that may be empty: limits hold its growth back, and a bad image does not take its pods.
# shellcheck source=tests/kubernetes/lib.sh
source "$(dirname "$0")/../lib.sh"

CLUSTER=elastic
new_space
manifest elastic "{
  extraConf: AccountingStorageEnforce=limits, imagePullPolicy: Never,
  volumes: [{name: shared, hostPath: {path: $WORK/shared}}],
  slurmd: {replicas: 0, autoscaling: {maxReplicas: 4, idleSeconds: 3600},
    resources: {requests: {cpu: 10m}}, volumeMounts: [{name: shared, mountPath: /shared}]}}" | k apply -f - >/dev/null
await_ready 120

step "only the jobs that a limit lets run get pods"
login sacctmgr -i modify user root set MaxJobs=2 >/dev/null
eventually '*-3 idle~' nodes
hold_job tasks --chdir=/shared --array=1-4 >/dev/null
eventually $'started\nstarted' cat shared/tasks.log
expect 'elastic-slurmd-0 elastic-slurmd-1' pods_of slurmd
# So that no task waits for a node, and gets a third pod, while the first two are ending.
login scancel --state=PENDING --user=root
release tasks
eventually "" login squeue -h

step "an update stops at the first pod that fails, and goes on once the spec is mended"
kept=$(pod_field elastic-slurmd-0 .metadata.uid)
change '{slurmd: {image: localhost/none:1}}'
eventually 'pod elastic-slurmd-1: ErrImageNeverPull*' status '.pools[0].message'
expect elastic-slurmd-0 login srun -w elastic-slurmd-0 hostname
expect "$kept" pod_field elastic-slurmd-0 .metadata.uid
change '{slurmd: {image: null, features: [mended]}}'
eventually elastic-slurmd-1 pods_of slurmd
expect elastic-slurmd-1 login srun -C mended hostname
delete_cluster
