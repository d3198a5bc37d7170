apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - serviceaccount.yaml
  - cronjob.yaml
  - monitor.yaml
labels:
  - pairs:
      app.kubernetes.io/name: af-evaluator
    includeTemplates: true
configMapGenerator:
  # These override evaluator-secrets, because a .env from a laptop names that laptop's paths.
  - name: evaluator-config
    literals:
      - DATA_DIR=/scratch/data
      - OUTPUT_DIR=/scratch/output
      - TMPDIR=/scratch
      - ADB_WALLET_LOCATION=/var/secrets/wallet
      - LANGFUSE_CREDENTIALS_CONFIG_PATH=/var/secrets/langfuse/langfuse_credentials.yaml
      - GOOGLE_APPLICATION_CREDENTIALS=/var/secrets/gcp/GCP_ACCESS_KEY.json
