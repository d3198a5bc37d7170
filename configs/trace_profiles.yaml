# Where a trace keeps each fact. In a list, the first entry that holds a value wins.
# Your own copy needs only the keys that it changes.

agent_framework:
  # A trace is a turn if it has this observation.
  anchor: agent.gateway_message
  # Other observations that stand for a request. On Langfuse v4 they are how non-turns get counted.
  requests: [http.request.completed, http.request.failed, debug.test_llm]
  # A compact trace lists its events here, as {name, payload}. A payload is read as the event's metadata.
  nested_events: aggregated_events

  # Paths into the anchor.
  user: [input.text]
  agent: [input.agent_id, input.agentId, input.agent, input.route,
          metadata.agent_id, metadata.agentId, metadata.agent, metadata.route]
  tenant: [input.tenant_id, metadata.tenant_id]
  session: [metadata.session_id, metadata.sessionId, metadata.conversation_key,
            input.conversation_key, input.business_context.session_key]
  channel: [input.channel, metadata.channel]
  message_id: [input.message_id, metadata.message_id]

  # Places, written observation/path. A name with * matches only in compact traces, which are read whole.
  answer: [workflow.judge/input.answer, workflow.supervisor_review/input]
  # The text before the output guardrails. It is the answer only if they let it through.
  draft: [guardrail.output.*.completed/metadata.body.metadata.legacy_decision_model.sanitized_text]
  answer_length: [agent.completed/metadata.answer_chars]
  intent: [agent.completed/metadata.intent, router.decision/metadata.intent]
  route: [agent.completed/metadata.route]
  output_action: [output_supervisor.completed/metadata.action]
  review_approved: [supervisor.review.completed/metadata.approved]
  tool_results: [IC.AGENT_COMPLETED/metadata.body.mcp_results]
  retrieved_count: [rag.retrieve.completed/metadata.results_count]
  # Earlier messages, as delivered. They give the answer of a turn whose own trace lacks it.
  history: [guardrail.input.MSK.started/metadata.body.history_texts,
            guardrail.input.VLOOP.started/metadata.body.history_texts,
            guardrail.input.*.started/metadata.body.history_texts]
  input_size: [langgraph.node.input_guardrails/metadata.input_size]

  blocked_route: blocked
  passing_actions: [allow, sanitize, observe]
  # Retrieved text is logged only inside the agent's prompt, between these two headings.
  retrieved_from: "Contexto RAG nativo do framework:"
  retrieved_until: "Metadados RAG:"

generic:
  # A trace whose name, or the last part of its path, is one of these is a health check.
  health_checks: [health, healthz, healthcheck, health_check, health-check, ping, ready, readyz, readiness, livez, liveness]

  # Keys under which an object holds the customer's message, and the answer.
  user: [messages, contents, new_message, text, message, content, parts, query, question, prompt, input, user_input,
         user_message, args, kwargs]
  answer: [messages, choices, candidates, text, answer, message, content, parts, response, reply, output, result,
           final_output, raw]

  # Paths into the metadata or the input of the trace, and then of its observations.
  agent: [agent_id, agentId, agent, route]
  session: [session_id, sessionId, conversation_key]
  session_last_resort: [business_context.session_key]
  intent: [intent]
  channel: [channel]
  message_id: [message_id, messageId]
