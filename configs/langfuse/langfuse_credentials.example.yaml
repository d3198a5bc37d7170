# Copy this file to langfuse_credentials.yaml, with an entry for each agentId in agents.yaml.
# Write each of host, publicKey and secretKey as a value. Or add Env to the key and name a
# variable, or add File to it and name a file.
langfuse:
  agents:
    - agentId: default
      host: https://langfuse.example.com
      publicKeyEnv: DEFAULT_LANGFUSE_PUBLIC_KEY
      secretKeyFile: /var/secrets/langfuse/default-secret-key
