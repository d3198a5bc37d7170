apiVersion: batch/v1
kind: CronJob
metadata:
  name: evaluator-batch
spec:
  schedule: "0 2 * * *"
  timeZone: America/Sao_Paulo
  suspend: false
  concurrencyPolicy: Forbid
  # A Job may start up to 3 hours late and run for up to 18 hours. So every attempt judges the same
  # day, and none blocks the next night.
  startingDeadlineSeconds: 10800
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      activeDeadlineSeconds: 64800
      # The wait between attempts doubles from 10 seconds to 10 minutes, and a failed attempt takes
      # up to 2 minutes. So the retries last about 3 to 4 hours in all.
      backoffLimit: 23
      podFailurePolicy:
        rules:
          # A drained or preempted pod does not use up a retry.
          - action: Ignore
            onPodConditions:
              - type: DisruptionTarget
                status: "True"
          # Exit status 2 means that the settings are wrong, which a retry cannot fix.
          - action: FailJob
            onExitCodes:
              containerName: evaluator
              operator: In
              values: [2]
            onPodConditions: []  # The schema of Kubernetes 1.27 requires this key.
      template:
        spec:
          serviceAccountName: evaluator
          restartPolicy: Never
          enableServiceLinks: false
          # After SIGTERM, the calls in flight get 15 seconds and are then saved.
          terminationGracePeriodSeconds: 45
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: evaluator
              image: registry.example.com/af-evaluator
              imagePullPolicy: Always
              args: [run-agents, --source, langfuse]
              # If both sources set a variable, the later one wins.
              envFrom:
                - secretRef:
                    name: evaluator-secrets
                - configMapRef:
                    name: evaluator-config
              resources:
                requests:
                  cpu: 100m
                  memory: 256Mi
                  ephemeral-storage: 256Mi
                limits:
                  memory: 512Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - name: scratch
                  mountPath: /scratch
                # A secret that has one key for each variable has no evaluator.env. The kubelet then
                # mounts an empty folder, which the program ignores, and envFrom sets the variables.
                - name: env
                  mountPath: /app/.env
                  subPath: evaluator.env
                  readOnly: true
                - name: wallet
                  mountPath: /var/secrets/wallet
                  readOnly: true
                - name: langfuse
                  mountPath: /var/secrets/langfuse
                  readOnly: true
                - name: gcp
                  mountPath: /var/secrets/gcp
                  readOnly: true
          volumes:
            - name: scratch
              emptyDir:
                sizeLimit: 2Gi
            - name: env
              secret:
                secretName: evaluator-secrets
            - name: wallet
              secret:
                secretName: evaluator-wallet
            - name: langfuse
              secret:
                secretName: evaluator-langfuse
            - name: gcp
              secret:
                secretName: evaluator-gcp
                optional: true
