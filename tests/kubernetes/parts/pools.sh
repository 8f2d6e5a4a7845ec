#!/usr/bin/env bash
# Several pools: their sizes, networks and fences, users, extra settings and a rolling update.
# shellcheck source=tests/kubernetes/lib.sh disable=SC2016
source "$(dirname "$0")/../lib.sh"

CLUSTER=lab
new_space
# With no driver behind it, such a file opens with ENXIO if it is allowed, and with EPERM if not.
for minor in 0 1; do mknod -m 666 "nvidia$minor" c 195 "$minor"; done

k apply -f - >/dev/null <<END
apiVersion: slinky.schedmd.com/v1alpha1
kind: SlurmCluster
metadata: {name: lab}
spec:
  extraConf: KillWait=7
  users: [{name: ann, uid: 1500, home: /shared/ann}]
  env: [{name: NVIDIA_VISIBLE_DEVICES, value: "1"}]
  volumes:
    - {name: gpu0, hostPath: {path: $WORK/nvidia0}}
    - {name: gpu1, hostPath: {path: $WORK/nvidia1}}
  nodePools:
    - name: fabric
      replicas: 2
      partitionConf: MaxTime=30
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: fabric, operator: Exists}]
      resources: {requests: {cpu: 100m, memory: 300Mi}, limits: {cpu: 3}}
      networks: [rdma-a, other/rdma-b@net2]
      rdmaResources: {rdma/hca: 2}
      sharedMemory: 1Gi
      volumeMounts: [{name: home, mountPath: /shared}]
    - name: fenced
      privileged: true
      gpuType: b300
      resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1, memory: 400Mi}}
      volumeMounts:
        - {name: home, mountPath: /shared}
        - {name: gpu0, mountPath: /dev/nvidia0}
        - {name: gpu1, mountPath: /dev/nvidia1}
END

step "the status names a claim that is missing"
eventually 'there is no PersistentVolumeClaim home *' condition Ready message
add_claim home "$WORK/shared"
await_ready 120

step "nodes have their pods' sizes, and pods their networks"
expect 'lab-fabric-0 fabric* 3 300 (null) 30:00
lab-fabric-1 fabric* 3 300 (null) 30:00
lab-fenced-0 fenced 1 400 gpu:b300:1 infinite' login sinfo -hN -o '%N %P %c %m %G %l'
expect rdma-a,other/rdma-b@net2 pod_field lab-fabric-0 '.metadata.annotations.k8s\.v1\.cni\.cncf\.io/networks'
expect '{"capabilities":{"add":["IPC_LOCK"]}}' pod_field lab-fabric-0 '.spec.containers[0].securityContext'
expect '2 2' pod_field lab-fabric-0 '.spec.containers[0].resources.*.rdma/hca'
expect '{"medium":"Memory","sizeLimit":"1Gi"}' pod_field lab-fabric-0 '.spec.volumes[?(@.name=="drover-shm")].emptyDir'
expect '{"kubernetes.io/os":"linux"}' pod_field lab-fabric-0 .spec.nodeSelector
expect fabric pod_field lab-fabric-0 '.spec.tolerations[0].key'
eventually '*1024M' login srun df -BM --output=size /dev/shm

step "a user's job, and a privileged pod's fences"
as_ann() { login runuser -u ann -- "$@"; }
expect ann as_ann srun id -un
expect ann login stat -c %U /shared/ann
expect_error 'Permission denied' as_ann srun cat /etc/drover/key/drover.key
expect_error 'No such device' as_ann srun -p fenced cat /dev/nvidia1
expect_error 'Operation not permitted' as_ann srun -p fenced cat /dev/nvidia0
expect_error 'Operation not permitted' as_ann srun -p fenced --gpus=0 cat /dev/nvidia1
expect 0 as_ann srun -p fenced printenv CUDA_VISIBLE_DEVICES
expect_error oom_kill as_ann srun -p fenced --mem=40 dd if=/dev/zero of=/dev/null bs=100M count=1

step "a job's container, in a privileged pod"
cp /run/rig/image.tar shared/busybox.tar
chmod 644 shared/busybox.tar
eventually 'BusyBox *' as_ann srun -p fenced --container-image=docker-archive:/shared/busybox.tar sh -c 'busybox | head -n 1'

step "settings and users change with no pod replaced, and a bad setting changes nothing"
pod_ids() { k get pods -o 'jsonpath={.items[*].metadata.uid}'; }
before=$(pod_ids)
change '{extraConf: KilWait=9}'
eventually '*slurm.conf:1*KilWait*' condition Ready message
change '{extraConf: KillWait=9, users: [{name: bob, uid: 1501}]}'
eventually '*KillWait *= 9 sec*' login scontrol show config
eventually bob login runuser -u bob -- srun id -un
expect "$before" pod_ids

step "an update replaces the idle pod first, and the busy one once its job has ended"
job=$(hold_job long -w lab-fabric-1)
await_start long
k patch slurmcluster lab --type json -p '[{op: remove, path: /spec/nodePools/1}, {op: remove, path: /spec/volumes},
  {op: replace, path: /spec/nodePools/0/resources/limits/cpu, value: 4}]' >/dev/null
sizes() { login sinfo -hN -o '%N %c %T'; }
eventually $'lab-fabric-0 4 idle\nlab-fabric-1 3 draining' sizes
release long
await_completion long "$job"
eventually $'lab-fabric-0 4 idle\nlab-fabric-1 4 idle' sizes
eventually '*"outdated":0,"pods":2,"ready":2*' status .nodes
eventually '*NodeDeleted*lab-fenced-0*' k get events --field-selector involvedObject.kind=SlurmCluster

step "an object that is deleted comes back"
k delete poddisruptionbudget lab-busy >/dev/null
eventually '*/lab-busy' k get poddisruptionbudgets -o name
delete_cluster
