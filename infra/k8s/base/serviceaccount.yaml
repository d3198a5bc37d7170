# No role is bound to it. Its token stays mounted because a cloud's workload identity starts from that token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: evaluator
