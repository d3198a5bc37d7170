# An identity key is a business identifier that a turn carries. This file says where each one is
# found, and the first source that holds a value wins. A source is a dotted path into the turn's
# input or its metadata. Start it with `input.` or `metadata.` to look in only one of them.
identity:
  version: 2
  keys:
    customer_key:
      sources: [business_context.customer_key, customer_key, msisdn, cpf, user_id]
    contract_key:
      sources: [business_context.contract_key, contract_key, invoice_id, order_id]
    interaction_key:
      description: The file's uraCallId.
      sources: [business_context.interaction_key, interaction_key, ura_call_id, call_id, message_id]
    account_key:
      sources: [business_context.account_key, account_key]
    resource_key:
      sources: [business_context.resource_key, resource_key]
    session_key:
      description: The file's sessionId. Without one, the session's own id is used.
      sources: [business_context.session_key, session_key]
