#!/usr/bin/env bash
# The API server refuses bad values, and says why.
# shellcheck source=tests/kubernetes/lib.sh
source "$(dirname "$0")/../lib.sh"

new_space
refused() { expect_error "$1" k create --dry-run=server -f <(manifest "${3:-lab}" "$2"); }

refused 'a cluster needs nodes' '{}'
refused 'must start with a letter' '{slurmd: {}}' 9.lives
refused 'spec.slurmd.replicas' '{slurmd: {replicas: -1}}'
refused 'unknown field "spec.slurmd.replica"' '{slurmd: {replica: 2}}'
refused 'more than one controller needs etcd' '{slurmd: {}, slurmctld: {replicas: 2}}'
refused "can't be above autoscaling.maxReplicas" '{nodePools: [{name: a, replicas: 3, autoscaling: {maxReplicas: 2}}]}'
refused 'Duplicate value' '{nodePools: [{name: a}, {name: a}]}'
refused 'are taken' '{nodePools: [{name: controller}]}'
refused 'limits.memory' '{slurmd: {resources: {limits: {memory: 4GB}}}}'
refused 'must be an absolute path' '{slurmd: {volumeMounts: [{name: data, mountPath: shared}]}}'
refused 'give claimName, or hostPath' '{slurmd: {}, slurmctld: {storage: {claimName: a, size: 1Gi}}}'
refused 'spec.users[0].name' '{slurmd: {}, users: [{name: "a:b", uid: 1000}]}'
