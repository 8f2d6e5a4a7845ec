apiVersion: v2
name: drover-operator
description: Runs a Drover cluster, which is compatible with Slurm, for each SlurmCluster
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
