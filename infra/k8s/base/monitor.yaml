apiVersion: apps/v1
kind: Deployment
metadata:
  name: evaluator-monitor
spec:
  replicas: 1
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: af-evaluator
      app.kubernetes.io/component: monitor
  template:
    metadata:
      labels:
        app.kubernetes.io/component: monitor
    spec:
      # The service account is needed only for its imagePullSecrets. The monitor calls no cloud
      # service, so it gets no token.
      serviceAccountName: evaluator
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: monitor
          image: registry.example.com/af-evaluator
          imagePullPolicy: Always
          args: [monitor, --host, 0.0.0.0, --port, "8080"]
          ports:
            - name: http
              containerPort: 8080
          # If both sources set a variable, the later one wins.
          envFrom:
            - secretRef:
                name: evaluator-secrets
            - configMapRef:
                name: evaluator-config
          # /health needs no password and does not query the database, so a database outage does not
          # restart the pod.
          readinessProbe:
            httpGet:
              path: /health
              port: http
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /health
              port: http
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 25m
              memory: 64Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: scratch
              mountPath: /scratch
            - name: env
              mountPath: /app/.env
              subPath: evaluator.env
              readOnly: true
            - name: wallet
              mountPath: /var/secrets/wallet
              readOnly: true
      volumes:
        - name: scratch
          emptyDir:
            sizeLimit: 64Mi
        - name: env
          secret:
            secretName: evaluator-secrets
        - name: wallet
          secret:
            secretName: evaluator-wallet
---
apiVersion: v1
kind: Service
metadata:
  name: evaluator-monitor
spec:
  type: ClusterIP
  # The Jobs' pods have the same name label, so the component label is needed to leave them out.
  selector:
    app.kubernetes.io/name: af-evaluator
    app.kubernetes.io/component: monitor
  ports:
    - name: http
      port: 8080
      targetPort: http
