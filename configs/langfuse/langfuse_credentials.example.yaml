# Copy to langfuse_credentials.yaml, with one entry for each agentId in agents.yaml.
# Each of host, publicKey and secretKey is a value, or comes from a variable (...Env) or a file (...File).
langfuse:
  agents:
    - agentId: default
      host: https://langfuse.example.com
      publicKeyEnv: DEFAULT_LANGFUSE_PUBLIC_KEY
      secretKeyFile: /var/secrets/langfuse/default-secret-key
