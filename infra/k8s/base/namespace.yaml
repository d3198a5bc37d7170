apiVersion: v1
kind: Namespace
metadata:
  name: agent-evaluator
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
