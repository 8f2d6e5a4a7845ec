#!/usr/bin/env bash
# install.sh IMAGE: loads the image, gives the host three GPUs, and installs the chart from a
# repository that `make chart` would write.
# shellcheck source=tests/kubernetes/lib.sh
source "$(dirname "$0")/lib.sh"

ctr -n k8s.io images import "$1" >/dev/null
kubectl patch node node1 --subresource status --type merge -p '{"status": {
  "capacity": {"nvidia.com/gpu": "3", "rdma/hca": "8"},
  "allocatable": {"nvidia.com/gpu": "3", "rdma/hca": "8"}}}' >/dev/null

"$PROJECT/scripts/make-chart" repository >/dev/null
busybox httpd -p 127.0.0.1:8879 -h repository
helm repo add drover http://127.0.0.1:8879 >/dev/null
helm install drover drover/drover-operator --namespace drover-system --create-namespace >/dev/null
kubectl -n drover-system rollout status deploy/drover --timeout 120s >/dev/null

eventually yes may create pods
expect no may list secrets
expect no may create pods --subresource exec
expect no may patch nodes
expect no may patch validatingwebhookconfigurations

for scope in "" elsewhere; do
  expect_error 'the release drover in namespace drover-system already manages all namespaces' \
    helm install second drover/drover-operator --set "watchNamespace=$scope"
done
