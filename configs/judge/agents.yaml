# These are the agents to judge. Each one gets one export file a day.
agents:
  - agentId: default            # It names the export file, the audit trace and the credentials.
    enabled: true
    daysBack: 1                 # With 1, the judged day is yesterday.
    percentage: 1.0             # This share of the sessions is judged, from 0.0 to 1.0.
    langfuse_agent_aliases: []  # List its names in traces. With none, every turn is its own.
    gcs_prefix: default         # Its files go into this folder at the destination.
    trace_profile: auto         # Its traces are read as auto, agent_framework or generic.
    include: {}                 # Judge only these traces, such as {environment: [production]}.
    exclude: {}                 # Leave these traces out, such as {tag: [loadtest]}.
    dimensions: []              # Split its scores by these metadata keys, such as [plan].
    allow_empty: false          # With true, a day with no session gets an empty file.
    # To judge only as much as is needed, replace percentage with `precision: 0.02`.
    # `max_sessions: 5000` caps either.
    # Its own judge can have a policy, a trace_prompt, a session_prompt, metrics and an llm_profile.
    # policy: configs/judge/policy.md
