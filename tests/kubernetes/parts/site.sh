#!/usr/bin/env bash
# Two controllers over etcd, with claims of a storage class and an external MariaDB, and two operators.
# shellcheck source=tests/kubernetes/lib.sh
source "$(dirname "$0")/../lib.sh"

CLUSTER=site
new_space
password='a b#c\#d'
mariadb-install-db --no-defaults --user=root --datadir="$WORK/database" --skip-test-db \
  --innodb-log-file-size=8M >database.log 2>&1
cat >grants.sql <<END
CREATE USER slurm IDENTIFIED BY '${password//\\/\\\\}';
GRANT ALL ON slurm_acct_db.* TO slurm;
END
mariadbd --no-defaults --user=root --datadir="$WORK/database" --socket="$WORK/database.sock" \
  --innodb-log-file-size=8M --bind-address="$HOST_ADDRESS" --skip-name-resolve \
  --init-file="$WORK/grants.sql" >>database.log 2>&1 &
servers=($!)
etcd --data-dir etcd --listen-peer-urls http://127.0.0.1:2480 --listen-client-urls "http://$HOST_ADDRESS:2479" \
  --advertise-client-urls "http://$HOST_ADDRESS:2479" >etcd.log 2>&1 &
servers+=($!)
trap 'kill "${servers[@]}"; kubectl delete storageclass by-hand >/dev/null' EXIT
eventually '*slurm*' mariadb --no-defaults --socket="$WORK/database.sock" -e 'SELECT user FROM mysql.user'

k create secret generic database "--from-literal=password=$password" >/dev/null
kubectl apply -f - >/dev/null <<END
{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: kubernetes.io/no-provisioner,
 metadata: {name: by-hand, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
END
for disk in 0 1; do
  kubectl apply -f - >/dev/null <<END
{apiVersion: v1, kind: PersistentVolume, metadata: {name: $SPACE-$disk}, spec: {storageClassName: by-hand,
 capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce], hostPath: {path: $WORK/disk$disk, type: DirectoryOrCreate}}}
END
done

step "the chart, installed from its folder, with a standby and rights in one namespace"
helm upgrade drover "$PROJECT/deploy/chart" --namespace drover-system \
  --set "image=localhost/drover:dev,replicas=2,watchNamespace=$SPACE" >/dev/null
kubectl -n drover-system rollout status deploy/drover --timeout 120s >/dev/null
eventually no may create pods
expect_error "already manages the namespace $SPACE" helm install second "$PROJECT/deploy/chart"
helm install second "$PROJECT/deploy/chart" --dry-run=server --set watchNamespace=default,evictionWebhook=false >/dev/null

manifest site "{
  slurmctld: {replicas: 2, etcd: {endpoints: ['http://$HOST_ADDRESS:2479']}},
  database: {host: $HOST_ADDRESS, user: slurm, passwordSecret: {name: database}},
  volumes: [{name: shared, hostPath: {path: $WORK/shared}}],
  slurmd: {volumeMounts: [{name: shared, mountPath: /shared}]}}" | k apply -f - >/dev/null
await_ready 120
expect True condition DurableStorage status
job=$(hold_job long --chdir=/shared)
await_start long

step "the standbys take over"
leader() { kubectl -n drover-system get lease drover -o 'jsonpath={.spec.holderIdentity}'; }
# A pod from before the upgrade may still be on its way out.
count_operators() { operator_pods get -o name | wc -l; }
eventually 2 count_operators
eventually 'drover-*' leader
kubectl -n drover-system delete pod "$(leader)" >/dev/null
eventually Running pod_field site-controller-1 .status.phase
kubectl cordon node1 >/dev/null # So that the first controller stays away.
k delete pod site-controller-0 >/dev/null
eventually 'operator: host node1 is cordoned' drain_reason site-slurmd-0
release long
await_completion long "$job"
kubectl uncordon node1 >/dev/null
expect site-slurmd-0 login srun hostname
eventually '*drover_*' mariadb --no-defaults --socket="$WORK/database.sock" -e 'SHOW TABLES' slurm_acct_db

delete_cluster
expect 'drover-state-site-controller-0 drover-state-site-controller-1' \
  k get persistentvolumeclaims -o 'jsonpath={.items[*].metadata.name}'
