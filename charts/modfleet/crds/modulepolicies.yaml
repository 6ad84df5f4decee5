apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: modulepolicies.modfleet.io
spec:
  group: modfleet.io
  scope: Cluster
  names:
    kind: ModulePolicy
    listKind: ModulePolicyList
    plural: modulepolicies
    singular: modulepolicy
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Revision, type: string, jsonPath: .status.revision }
        - { name: Wave, type: string, jsonPath: .status.wave }
        - { name: Passed, type: string, jsonPath: .status.passed }
        - { name: Last good, type: string, jsonPath: .status.lastGood, priority: 1 }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: The rollout strategy and safety limits of the ManagedClusterModule with the same name.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              properties:
                pins:
                  description: The clusters that keep the revision that they have.
                  type: array
                  items:
                    type: object
                    required: [selector]
                    properties:
                      selector:
                        description: Selects clusters by label.
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties: { type: string }
                          matchExpressions:
                            type: array
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: { type: string }
                                operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                                values: { type: array, items: { type: string } }
                      reason: { type: string, description: Shown in each pinned target's waitingFor. }
                rollout:
                  type: object
                  properties:
                    waves:
                      description: The order of delivery. Clusters that match no wave form a final wave, named rest.
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: { type: string, minLength: 1 }
                          selector:
                            description: Selects clusters by label, excluding those in an earlier wave.
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties: { type: string }
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  required: [key, operator]
                                  properties:
                                    key: { type: string }
                                    operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                                    values: { type: array, items: { type: string } }
                          size:
                            description: The maximum size of the wave, as a number or a percentage of the module's clusters.
                            x-kubernetes-int-or-string: true
                            pattern: ^\d+(\.\d+)?%$
                          approval:
                            description: Whether the wave requires an operator's approval. Automatic by default.
                            type: string
                            enum: [Automatic, Manual]
                    analysis:
                      description: Metric gates, each of which must hold for a cluster to pass its soak.
                      type: array
                      items:
                        type: object
                        required: [name, query]
                        properties:
                          name: { type: string, minLength: 1 }
                          query:
                            description: A PromQL query that returns an instant vector. $CLUSTER is the cluster's name.
                            type: string
                          min: { type: number, description: The lowest value that passes. }
                          max: { type: number, description: The highest value that passes. }
                    maxConcurrency:
                      description: The maximum number of clusters in flight, as a number or a percentage. No limit by default.
                      x-kubernetes-int-or-string: true
                      pattern: ^\d+(\.\d+)?%$
                    soak:
                      description: How long a cluster must stay Healthy to pass. 2m by default.
                      type: string
                    progressDeadline:
                      description: How long after delivery a cluster that is not Healthy fails. 15m by default.
                      type: string
                    maxFailures:
                      description: How many clusters may fail, as a number or a percentage. 0 by default.
                      x-kubernetes-int-or-string: true
                      pattern: ^\d+(\.\d+)?%$
                    maxNodeLoss:
                      description: How many of its matching nodes a cluster may lose after delivery. 0 by default.
                      x-kubernetes-int-or-string: true
                      pattern: ^\d+(\.\d+)?%$
                    onFailure:
                      description: The action when failures exceed maxFailures. Halt by default.
                      type: string
                      enum: [Halt, Rollback]
                    nodes:
                      description: Upgrades each cluster node by node, with a drain. Requires container.version and the agent.
                      type: object
                      properties:
                        maxUnavailable:
                          description: How many nodes may be unavailable at once, as a number or a percentage. 1 by default.
                          x-kubernetes-int-or-string: true
                          pattern: ^\d+(\.\d+)?%$
                        drain:
                          type: object
                          properties:
                            timeout:
                              description: How long the drain of one node may take. 30m by default.
                              type: string
                            podSelector:
                              description: The pods to evict. Every workload pod by default.
                              type: object
                              properties:
                                matchLabels:
                                  type: object
                                  additionalProperties: { type: string }
                                matchExpressions:
                                  type: array
                                  items:
                                    type: object
                                    required: [key, operator]
                                    properties:
                                      key: { type: string }
                                      operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                                      values: { type: array, items: { type: string } }
                maxRemovals:
                  description: The maximum number of removals within an hour without approval. By default 10%, and at least 1. 100% lifts the limit.
                  x-kubernetes-int-or-string: true
                  pattern: ^\d+(\.\d+)?%$
                extraKernels:
                  description: Kernels to map on every cluster before any node runs them.
                  type: array
                  items: { type: string }
                placementRef:
                  description: An OCM Placement whose decisions restrict the module's selector.
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: { type: string }
                    name: { type: string }
                hostVolumes:
                  description: Claims on the module's hostPath volumes.
                  type: array
                  items:
                    type: object
                    required: [volume, accessMode]
                    properties:
                      volume: { type: string }
                      accessMode:
                        type: string
                        enum:
                          - single-node-reader-only
                          - single-node-writer
                          - single-node-single-writer
                          - single-node-multi-writer
                companions:
                  description: Additional manifests, delivered in the module's work.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                phase:
                  type: string
                  enum: [Progressing, AwaitingApproval, Paused, Halted, RollingBack, RolledBack, Complete]
                revision: { type: string, description: The revision being rolled out. }
                lastGood: { type: string, description: The latest stable revision. }
                wave: { type: string, description: The wave that is open or waits for approval. }
                passed: { type: string, description: 'The number of clusters that passed, and the total.' }
                heldRemovals: { type: integer, description: The number of removals pending approval. }
                removalsId: { type: string, description: 'The ID of the pending removals, used to approve them.' }
                message: { type: string, description: 'What the rollout waits for, or why it halted.' }
                requests:
                  description: Pending rollout actions. modfleet removes each one after processing it.
                  type: array
                  maxItems: 10
                  items:
                    type: object
                    required: [action, revision]
                    properties:
                      action: { type: string, enum: [pause, resume, approve, retry, undo, skip, promote] }
                      revision: { type: string, maxLength: 64, description: The revision that the action applies to. }
                      wave: { type: string, maxLength: 253, description: 'The wave to approve, if any.' }
                      removals: { type: string, maxLength: 64, description: 'The removalsId to approve, if any.' }
                      cluster:
                        { type: string, maxLength: 253, description: 'The cluster that the action applies to, if any.' }
                      toRevision:
                        { type: string, minLength: 1, maxLength: 64, description: 'For undo: the revision to restore.' }
                      by: { type: string, minLength: 1, maxLength: 1024, description: Set by the admission webhook. }
                      signature: { type: string, maxLength: 64, description: Proves that the webhook set by and at. }
                      at: { type: string, format: date-time, description: Set by modfleet when absent. }
                refusal: { type: string, description: 'Why the last request was rejected, if it was.' }
                conditions:
                  description: Ready, Reconciling, Stalled and Healthy.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
