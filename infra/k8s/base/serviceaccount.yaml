# No role is bound to this account. Its token stays mounted in the night's pod, because a cloud's
# workload identity needs that token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: evaluator
