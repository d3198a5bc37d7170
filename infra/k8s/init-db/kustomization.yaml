# This component turns the CronJob into a Job that runs `init-db` in an identical pod. Apply it to
# an overlay's rendered output, as `manage deploy` does, and not to the overlay itself. Once the
# kind has changed, Kustomize does not fill in the ConfigMaps' hashed names.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: CronJob
      name: evaluator-batch
    options:
      allowKindChange: true
      allowNameChange: true
    patch: |-
      - {op: replace, path: /kind, value: Job}
      - {op: replace, path: /metadata/name, value: evaluator-init-db}
      - {op: move, from: /spec/jobTemplate/spec, path: /job}
      - {op: remove, path: /spec}
      - {op: move, from: /job, path: /spec}
      - {op: replace, path: /spec/template/spec/containers/0/args, value: [init-db]}
      - {op: replace, path: /spec/backoffLimit, value: 2}
      - {op: replace, path: /spec/activeDeadlineSeconds, value: 600}
      - {op: add, path: /spec/ttlSecondsAfterFinished, value: 86400}
  # The monitor is left out, because like the CronJob it is applied only once the tables are ready.
  - patch: |-
      {$patch: delete, apiVersion: apps/v1, kind: Deployment, metadata: {name: evaluator-monitor}}
    target: {kind: Deployment, name: evaluator-monitor}
  - patch: |-
      {$patch: delete, apiVersion: v1, kind: Service, metadata: {name: evaluator-monitor}}
    target: {kind: Service, name: evaluator-monitor}
