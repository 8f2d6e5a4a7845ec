# Two nodes with a GPU each. The PersistentVolumeClaim nfs-storage is at /shared.
apiVersion: slinky.schedmd.com/v1alpha1
kind: SlurmCluster
metadata:
  name: doks-slurm-cluster
spec:
  slurmctld:
    replicas: 1
  slurmd:
    replicas: 2
    resources:
      limits:
        nvidia.com/gpu: 1
    volumeMounts:
      - name: nfs-storage
        mountPath: /shared
