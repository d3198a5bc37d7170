identity:
  version: 2
  keys:
    interaction_key:
      sources: [metadata.call_id, message_id]
    session_key:
      sources: [session_id]
    customer_key:
      required: true
      sources: [msisdn]
