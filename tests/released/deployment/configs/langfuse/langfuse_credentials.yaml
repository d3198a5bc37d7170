langfuse:
  agents:
    - agentId: billing
      hostEnv: LANGFUSE_HOST
      publicKeyEnv: PROJECT_PUBLIC_KEY
      secretKeyEnv: PROJECT_SECRET_KEY
    - agentId: sales
      host: ${LANGFUSE_HOST}
      publicKey: pk-lf-stand-in
      secretKey: sk-lf-stand-in
