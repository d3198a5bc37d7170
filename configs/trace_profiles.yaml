# This file says where a trace keeps each fact. In a list, the first entry that holds a value wins.
# Your own copy needs only the keys that it changes.

# These rules are for traces that the agent framework wrote. An observation is one step in a trace.
agent_framework:
  # A trace is a turn if it has this observation, which is called its anchor.
  anchor: agent.gateway_message
  # These observations also stand for a request. On Langfuse v4, they are how the traces that are
  # not turns get counted.
  requests: [http.request.completed, http.request.failed, debug.test_llm]
  # A compact trace lists its events here, as {name, payload}. A payload is read as the event's
  # metadata.
  nested_events: aggregated_events

  # These are paths into the anchor. `user` is the customer's message.
  user: [input.text]
  agent: [input.agent_id, input.agentId, input.agent, input.route,
          metadata.agent_id, metadata.agentId, metadata.agent, metadata.route]
  tenant: [input.tenant_id, metadata.tenant_id]
  session: [metadata.session_id, metadata.sessionId, metadata.conversation_key,
            input.conversation_key, input.business_context.session_key]
  channel: [input.channel, metadata.channel]
  message_id: [input.message_id, metadata.message_id]

  # These are written as observation/path. A name with * matches only in compact traces, which are
  # read whole.
  answer: [workflow.judge/input.answer, workflow.supervisor_review/input]
  # This is the text before the output guardrails. It is the answer only if they let it through.
  draft: [guardrail.output.*.completed/metadata.body.metadata.legacy_decision_model.sanitized_text]
  answer_length: [agent.completed/metadata.answer_chars]
  intent: [agent.completed/metadata.intent, router.decision/metadata.intent]
  route: [agent.completed/metadata.route]
  output_action: [output_supervisor.completed/metadata.action]
  review_approved: [supervisor.review.completed/metadata.approved]
  tool_results: [IC.AGENT_COMPLETED/metadata.body.mcp_results]
  retrieved_count: [rag.retrieve.completed/metadata.results_count]
  # These hold earlier messages as they were delivered. They give the answer of a turn whose own
  # trace lacks it.
  history: [guardrail.input.MSK.started/metadata.body.history_texts,
            guardrail.input.VLOOP.started/metadata.body.history_texts,
            guardrail.input.*.started/metadata.body.history_texts]
  input_size: [langgraph.node.input_guardrails/metadata.input_size]

  # A turn has this route if a guardrail stopped the customer's message.
  blocked_route: blocked
  # With one of these as its output_action, the output guardrails let an answer through.
  passing_actions: [allow, sanitize, observe]
  # Retrieved text is logged only inside the agent's prompt, between these two headings.
  retrieved_from: "Contexto RAG nativo do framework:"
  retrieved_until: "Metadados RAG:"

# These rules are for all other traces.
generic:
  # A trace whose name, or the last part of its path, is one of these is a health check.
  health_checks: [health, healthz, healthcheck, health_check, health-check, ping, ready, readyz, readiness, livez, liveness]

  # An object holds the customer's message, and the agent's answer, under one of these keys.
  user: [messages, contents, new_message, text, message, content, parts, query, question, prompt, input, user_input,
         user_message, args, kwargs]
  answer: [messages, choices, candidates, text, answer, message, content, parts, response, reply, output, result,
           final_output, raw]

  # These are paths into the metadata or the input of the trace, and then of its observations.
  agent: [agent_id, agentId, agent, route]
  session: [session_id, sessionId, conversation_key]
  session_last_resort: [business_context.session_key]
  intent: [intent]
  channel: [channel]
  message_id: [message_id, messageId]
