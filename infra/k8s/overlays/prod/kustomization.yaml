apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: agent-evaluator-prod
resources:
  - ../../base
configMapGenerator:
  - name: evaluator-config
    behavior: merge
    literals:
      - APP_ENV=prod
