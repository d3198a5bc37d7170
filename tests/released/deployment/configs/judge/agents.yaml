agents:
  - agentId: billing
    daysBack: 1
    percentage: 1.0
    langfuse_agent_aliases: [contas]
    gcs_prefix: contas
  - agent_id: sales
    percentage: 50%
    aliases:
      - vendas
    trace_profile: generic
    allow_empty: true
