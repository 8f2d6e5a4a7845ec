# Of the operator, and of the clusters that name no other.
image: localhost/drover:dev
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 1

# With a namespace here, the operator has rights in that one alone.
watchNamespace: ""
clusterDomain: cluster.local

resources:
  requests: {cpu: 20m, memory: 64Mi}
nodeSelector: {}
tolerations: []
