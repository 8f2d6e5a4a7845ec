apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: slurmclusters.slinky.schedmd.com
spec:
  group: slinky.schedmd.com
  scope: Namespaced
  names: {kind: SlurmCluster, plural: slurmclusters, singular: slurmcluster}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.slurmd.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Nodes, type: integer, jsonPath: .status.nodes.ready}
        - {name: Busy, type: integer, jsonPath: .status.nodes.busy}
        - {name: Running, type: integer, jsonPath: .status.jobs.running}
        - {name: Pending, type: integer, jsonPath: .status.jobs.pending}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: A Drover cluster, with a controller, pools of worker pods and a login pod.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')
              message: the name is part of host names, so it must start with a letter and have at most 40 letters, digits and dashes
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.slurmd) || (has(self.nodePools) && size(self.nodePools) > 0)
                  message: a cluster needs nodes; give slurmd, nodePools or both
              properties:
                image: &image
                  description: An image that has Drover. The default is the cluster's, and then the operator's own.
                  type: string
                  pattern: ^\S+$
                imagePullPolicy: {type: string, enum: [Always, IfNotPresent, Never]}
                imagePullSecrets:
                  type: array
                  items: {type: object, required: [name], properties: {name: {type: string}}}
                extraConf:
                  description: More lines for slurm.conf.
                  type: string
                  maxLength: 262144
                env:
                  description: Variables for the worker and login pods, as in a container.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      value: {type: string}
                      valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                volumes:
                  description: As in a pod. A mount that names none of these uses the PersistentVolumeClaim of its name.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name: &volumeName
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        x-kubernetes-validations:
                          - rule: "!(self in ['drover-config', 'drover-key', 'drover-cache', 'drover-shm'])"
                            message: the operator has a volume of this name
                users:
                  description: Added to every pod's /etc/passwd.
                  type: array
                  maxItems: 4096
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, uid]
                    properties:
                      name:
                        type: string
                        maxLength: 32
                        pattern: ^[a-z_][-a-z0-9_.]*$
                        x-kubernetes-validations:
                          - {rule: self != 'root', message: root is there already}
                      uid: &userId {type: integer, minimum: 1, maximum: 2147483647}
                      gid: *userId
                      home: &plainPath {type: string, pattern: '^/[^:\s]*$'}
                      shell: {<<: *plainPath, default: /bin/bash}
                login:
                  description: The Deployment NAME-login, which has all the pools' mounts.
                  type: object
                  properties:
                    <<: &podFields
                      image: *image
                      priorityClassName: {type: string}
                      nodeSelector: {type: object, additionalProperties: {type: string}}
                      tolerations:
                        type: array
                        items:
                          type: object
                          properties:
                            key: {type: string}
                            operator: {type: string, enum: [Equal, Exists]}
                            value: {type: string}
                            effect: {type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute]}
                            tolerationSeconds: {type: integer}
                      resources:
                        description: As in a container. A node has its pod's limits, or else its requests.
                        type: object
                        properties:
                          limits: &amounts
                            type: object
                            additionalProperties: &quantity
                              x-kubernetes-int-or-string: true
                              pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              minimum: 0
                          requests: *amounts
                    replicas: {type: integer, minimum: 0, maximum: 100, default: 1}
                database:
                  description: An external MariaDB for accounts and history. The operator runs slurmdbd for it.
                  type: object
                  required: [host, user, passwordSecret]
                  properties:
                    <<: *podFields
                    host: {type: string, pattern: '^[-A-Za-z0-9.:]+$'}
                    port: {type: integer, minimum: 1, maximum: 65535, default: 3306}
                    name: {type: string, pattern: '^[-A-Za-z0-9_]{1,64}$', default: slurm_acct_db}
                    user: {type: string, pattern: '^[-A-Za-z0-9_.@]+$'}
                    passwordSecret:
                      type: object
                      required: [name]
                      properties:
                        name: {type: string, minLength: 1}
                        key: {type: string, minLength: 1, default: password}
                slurmctld:
                  description: The controller.
                  type: object
                  default: {replicas: 1}
                  x-kubernetes-validations:
                    - rule: self.replicas == 1 || has(self.etcd)
                      message: more than one controller needs etcd.endpoints
                    - rule: has(self.storage) == has(oldSelf.storage) && (!has(self.storage) || self.storage == oldSelf.storage)
                      message: storage can't be changed, since the queue would be left behind
                    - rule: "!has(oldSelf.etcd) || has(self.etcd)"
                      message: etcd can't be taken away, since the queue is in it
                  properties:
                    <<: *podFields
                    replicas: {type: integer, minimum: 1, maximum: 7, default: 1}
                    storage:
                      description: >-
                        Where the controller keeps its state. The default is a claim of the default storage
                        class or, if there is none, a folder on the controller's host.
                      type: object
                      x-kubernetes-validations:
                        - rule: "[has(self.claimName), has(self.hostPath), has(self.storageClassName) || has(self.size)].filter(x, x).size() <= 1"
                          message: give claimName, or hostPath, or storageClassName and size
                      properties:
                        claimName: {type: string, minLength: 1, maxLength: 253}
                        hostPath: {<<: *plainPath, maxLength: 1024}
                        storageClassName: {type: string, minLength: 1, maxLength: 253}
                        size: {type: string, maxLength: 32, pattern: '^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])$'}
                    etcd:
                      description: An etcd of the site's, which then holds the queue.
                      type: object
                      required: [endpoints]
                      properties:
                        endpoints:
                          type: array
                          minItems: 1
                          items: {type: string, pattern: '^https?://[-A-Za-z0-9.:\[\]]+:[0-9]+$'}
                        parameters:
                          description: As DroverEtcdParameters in slurm.conf.
                          type: string
                          pattern: ^[-A-Za-z0-9_./=,]+$
                        tlsSecretName:
                          description: A Secret with ca.crt, tls.crt and tls.key.
                          type: string
                slurmd:
                  description: The main pool of worker pods, which kubectl scale changes.
                  type: object
                  x-kubernetes-validations: &poolRules
                    - rule: "!has(self.autoscaling) || self.autoscaling.maxReplicas >= self.replicas"
                      message: replicas is the least that autoscaling keeps, so it can't be above autoscaling.maxReplicas
                  properties: &poolFields
                    <<: *podFields
                    replicas:
                      description: How many pods there are. With autoscaling, the least.
                      type: integer
                      minimum: 0
                      maximum: 10000
                      default: 1
                    autoscaling:
                      description: Adds pods for waiting jobs, and takes idle ones away.
                      type: object
                      required: [maxReplicas]
                      properties:
                        maxReplicas: {type: integer, minimum: 1, maximum: 10000}
                        idleSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 300}
                    maxUnavailable:
                      description: How many nodes an update drains at a time. The default is a quarter.
                      type: integer
                      minimum: 1
                      maximum: 10000
                    terminationGracePeriodSeconds:
                      description: For how long a pod that is deleted or preempted waits for its jobs.
                      type: integer
                      minimum: 0
                      default: 3600
                    partition:
                      description: The default is main for slurmd, and its own name for another pool.
                      <<: &word {type: string, pattern: '^[A-Za-z0-9][-A-Za-z0-9_.]{0,39}$'}
                    partitionConf:
                      description: More settings for its PartitionName line, such as MaxTime=1-0.
                      type: string
                      pattern: ^[^\n\r#\\]*$
                    features:
                      description: For --constraint, besides the pool's name.
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: set
                      items: *word
                    gpuType:
                      description: As in --gres=gpu:TYPE:N.
                      <<: *word
                    privileged:
                      description: Runs privileged pods, which fence each job and can run containers.
                      type: boolean
                    runtimeClassName: {type: string}
                    networks:
                      description: Multus's NetworkAttachmentDefinitions, as [NAMESPACE/]NAME[@INTERFACE].
                      type: array
                      items: {type: string, pattern: '^([-a-z0-9]+/)?[-a-z0-9.]+(@[-a-z0-9]+)?$'}
                    rdmaResources:
                      description: 'What to ask of the RDMA device plugin, such as rdma/hca: 1.'
                      type: object
                      additionalProperties: {type: integer, minimum: 1}
                    sharedMemory:
                      description: The size of /dev/shm. With networks or rdmaResources, the default is the pod's memory.
                      <<: *quantity
                    volumeMounts:
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [mountPath]
                      items:
                        type: object
                        required: [name, mountPath]
                        properties:
                          name: *volumeName
                          mountPath:
                            type: string
                            maxLength: 256
                            x-kubernetes-validations:
                              - rule: self.startsWith('/') && !self.startsWith('/etc/drover')
                                message: must be an absolute path, outside /etc/drover
                          subPath: {type: string}
                          readOnly: {type: boolean}
                          mountPropagation: {type: string, enum: [None, HostToContainer, Bidirectional]}
                nodePools:
                  description: More pools, each with the fields of slurmd and a name.
                  type: array
                  maxItems: 32
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations: *poolRules
                    properties:
                      <<: *poolFields
                      name:
                        type: string
                        maxLength: 16
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                        x-kubernetes-validations:
                          - rule: "!(self in ['slurmd', 'controller', 'all', 'default'])"
                            message: slurmd, controller, all and default are taken
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                replicas: {type: integer}
                selector: {type: string}
                nodes:
                  type: object
                  properties: &counts
                    pods: {type: integer}
                    ready: {type: integer}
                    busy: {type: integer}
                    draining: {type: integer}
                    outdated: {type: integer}
                pools:
                  type: array
                  items:
                    type: object
                    properties:
                      <<: *counts
                      name: {type: string}
                      message: {type: string, description: Why one of its pods is not running.}
                jobs:
                  description: Missing while no controller answers.
                  type: object
                  properties:
                    pending: {type: integer}
                    running: {type: integer}
                storage:
                  type: object
                  properties:
                    claimName: {type: string}
                    hostPath: {type: string}
                    host: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
