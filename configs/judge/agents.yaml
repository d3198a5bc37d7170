# The agents to judge. Each gets one file a day.
agents:
  - agentId: default            # names the file, the audit trace and the Langfuse credentials
    enabled: true
    daysBack: 1                 # 1 judges yesterday
    percentage: 1.0             # the share of sessions, from 0.0 to 1.0
    langfuse_agent_aliases: []  # the agent's names in traces; empty takes every turn in the project
    gcs_prefix: default         # the folder at the destination
    trace_profile: auto         # auto, agent_framework or generic
    allow_empty: false          # true publishes an empty file for a day with no session
