# This file says where a trace keeps each fact. In a list, the first entry that holds a value wins.
# Your own copy needs only the keys that it changes. Your list replaces the built-in one, except
# under `vocabulary`, where it is added to it.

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
  # `vocabulary.message` and `vocabulary.answer` are tried after them.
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

# These rules are for files.
files:
  # A date such as 01/02/2026 is read as `day_first` or `month_first`. With `auto`, another date in
  # the same file has to show which it is.
  date_order: auto

# These are the names that traces and chats give to things. Case, spaces, `_` and `-` do not matter.
# Your own names are tried before these, and `not NAME` takes one of these away.
vocabulary:
  # --- Who a message is from ---
  # A message names its role under one of these keys. In a file, an unknown role there is an error.
  role: [role, speaker, sender, author, from, remetente, autor, papel]
  # These keys can hold other things too, so they count only when they hold a known role.
  role_hint: [direction, message_type, type, sender_type, author_type, speaker_type, user_type,
              from_type, msg_type, part_kind, source, actor, participant, who, side, origin, tipo]
  # `key=value` stands for a message that has that field.
  customer_roles: [user, human, customer, client, cliente, usuario, usuário, consumidor, contact,
                   contato, visitor, guest, lead, end_user, prompter, user_prompt, incoming, inbound,
                   message_type=0, from_me=false, is_bot=false, is_user=true, is_from_user=true,
                   is_created_by_user=true]
  agent_roles: [assistant, ai, agent, model, bot, chatbot, gpt, chatgpt, machine, assistente, agente,
                atendente, operator, operador, admin, support, agent_bot, outgoing, outbound,
                message_type=1, message_type=3, from_me=true, is_bot=true, is_user=false,
                is_from_user=false, is_created_by_user=false]
  # A message of one of these roles is a call to a tool, and one of the next is a tool's result.
  call_roles: [function_call, tool_call, tool_use]
  tool_roles: [tool, function, observation, action, ipython, tool_result, tool_response, tool_return,
               tool_output, function_result, function_response]
  instruction_roles: [system, developer, sistema, system_prompt]
  # The customer never saw such a message.
  note_roles: [note, private_note, internal_note, nota, activity, event, private=true,
               is_private=true, privado=true, public=false, is_public=false, internal=true,
               is_internal=true, visibility=internal, visibility=private, type=note,
               type=private_note, type=internal_note, type=activity, type=typing,
               type=conversation_update, part_type=note, message_type=note, message_type=activity,
               message_type=2, hidden=true, whisper, type=whisper, message_type=whisper,
               is_whisper=true, type=internal, type=private]

  # --- What a message holds ---
  content: [content, text, message, value, parts, utterance, body, msg, transcript, content_blocks,
            blocks, plain_body, message_text, texto, mensagem, conteudo, conteúdo, input_value,
            caption, refusal]
  # A message can keep its fields one level down, under one of these.
  message_wrapper: [kwargs, data, message, msg, additional_kwargs]
  # A part of a message, or an event of a stream, says what it is under one of these.
  part_type: [type, event, part_kind, content_type, block_type, kind, object]
  # A message or a part whose type has one of these in it is reasoning.
  reasoning_types: [think, reasoning, thought]
  # A part or an event whose type has one of these in it was not shown to the customer either.
  unspoken_types: [status, progress, metadata, usage, step, node, workflow, chain, signature,
                   json_delta, arguments, citation, annotation, debug, source]
  # A part whose type has one of these in it is a call to a tool, or its result.
  tool_types: [tool, function, search_call, mcp_call, interpreter_call, computer_call]
  # A model's text between these marks is its reasoning. A first mark that is no whole tag counts
  # only at the start of the text.
  reasoning_marks: ["<think>*</think>", "<thinking>*</thinking>", "<thought>*</thought>",
                    "<reasoning>*</reasoning>", "<scratchpad>*</scratchpad>", "[THINK]*[/THINK]",
                    "<reflection>*</reflection>", "◁think▷*◁/think▷",
                    "<|begin_of_thought|>*<|end_of_thought|>",
                    "<|channel|>analysis*<|channel|>final<|message|>", "Thought:*Final Answer:",
                    '<details style="color:gray*</details>', '<details type="reasoning"*</details>']
  # If the agent's text has the first mark, and the next message begins with the second, then they
  # are a call and its result, although that message has the customer's role.
  text_call_marks: ["Action:*Observation", "Action Input:*", "<tool_call>*", "<function_calls>*"]
  # A serialiser or Langfuse writes these in place of a text. `*` stands for anything.
  placeholders: ["<not serializable*", "<truncated due to*", "<fully masked*", "<* at 0x*>",
                 "<generator*>", "<async_generator*>", "[object *]", "[Circular]", "[Unserializable]",
                 "<failed to serialize*", "<unserializable*", "[REDACTED]", "__REDACTED__",
                 "redacted-by-litellm", "*[TRUNCATED: Field exceeded size limit]",
                 "@@@langfuseMedia:*source=field_size_limit*", "RunResult:\n*",
                 "RunResultStreaming:\n*"]
  attachments: [attachments, files, images, media, media_url, inline_data, file_data, image_url,
                image, audio, video]
  # A streamed chunk has its piece of text under one of these.
  delta: [delta, token, chunk, text_delta]
  # A message or an event is a chunk if it has one of these fields, or a type with one of the next.
  chunk_marks: [delta, token, chunk, choices, candidates, done=false, partial=true]
  chunk_types: [chunk, delta, token, stream]

  # --- Tools ---
  tool_calls: [tool_calls, function_call, tool_invocations, intermediate_steps, tool_results]
  # A part can keep its call or its result one level down, under one of these.
  call_wrapper: [function, function_call, tool_use, tool_call, tool_invocation]
  result_wrapper: [function_response, tool_result]
  call_id: [tool_call_id, tool_use_id, call_id]
  tool_name: [tool_name, tool, function_name]
  arguments: [arguments, args, input, tool_input, parameters, params]
  result: [result, output, response, results, observation, content]
  # A call has failed if it has one of these fields.
  error: [error, error_text, error_message, is_error=true, status=error, state=output-error]
  # Retrieved text is under one of these.
  documents: [documents, source_documents, retrieved_documents, docs, retriever_resources,
              source_nodes, context, contexts, sources, retrieved_contexts, retrieved_context,
              retrieval_context, retrieved_chunks]
  # A list of objects with this key is retrieved text, wherever it is.
  document_text: [page_content]

  # --- A trace's input and output ---
  message: [sys.query, input_value, chat_input, user_query, user_text, user_prompt, user_question,
            user_msg, customer_message, input_text, utterance, msg, body, pergunta, mensagem, texto,
            transcript, user_transcript, conversation]
  answer: [generation, final_answer, final_response, output_text, response_text, completion,
           assistant_message, bot_response, ai_response, agent_response, resposta, mensagem, texto,
           body, transcript, conversation, chat_history, history]
  # These fields beside an answer are shown to the customer with it.
  answer_extras: [buttons, options, choices, quick_replies, suggestions, suggested_actions, cards,
                  links, items, next_steps, explanation, details, reason, disclaimer, footer,
                  follow_up, follow_up_question, botoes, botões, opcoes, opções, explicacao,
                  explicação, detalhes, keyboard, inline_keyboard, reply_markup]
  # Where a model writes its answer as JSON, every field is shown but these. Nothing is looked for
  # under them either.
  internal_fields: [reasoning, thought, thoughts, thinking, rationale, confidence, intent, route,
                    sentiment, language, type, id, metadata, config, headers, usage, error, debug,
                    tools, tools_used, tags, history, chat_history]
  instructions: [system, system_prompt, system_instruction, system_instructions, system_message,
                 instructions]
  # This holds a function's arguments by position, of which one is the message.
  positional: [args]
  # This can hold a prompt that was made of the message, so any other key is tried first.
  prompt: [prompt]
  # An agent that stops to ask puts its question under the first, and gets the reply under the next.
  interrupt: [__interrupt__]
  resume: [resume]

  # --- Traces and observations, by name. `*` stands for anything ---
  # A trace with such a name, tag or `task_key` in its metadata is not a turn.
  side_tasks: [title, "*title_gen*", "*generate*title*", "*chat_title*", "*conversation_title*",
               "*thread_title*", "*conversation_name*", "*generate_name*", "*name_chat*", "auto_title",
               "tags_generation", "*generate_tags*", "follow_up_generation", "*suggested_question*",
               "query_generation", "emoji_generation", "autocomplete*", "*summarize_conversation*",
               "*conversation_summary*", "*memory_extraction*", "*gerar_titulo*", "moderation"]
  task_key: [task, task_type, purpose, type, generation_name]
  # Nor is one whose prompt begins like this, or whose output has only these fields. A pattern that
  # begins with `*` counts only if the reply is no sentence, since a customer can use those words.
  side_task_prompts: ["### Task:*<chat_history>*", "*title for this chat*", "*title for the chat*",
                      "*title for this conversation*", "*title for the conversation*",
                      "*title for the following c*", "*title summarizing the c*",
                      "*título para a conversa*", "*título para esta conversa*",
                      "*título para essa conversa*", "summarize the following conversation*"]
  side_task_fields: [title, titulo, título, tags, follow_ups, queries]
  # An application sends such a message to its own model, in the customer's role.
  inner_prompts: ["validation feedback*", "validation error:*", "validation failed:*",
                  "*validation error for*", "*validation errors for*", "*fix the errors*",
                  "your * was not valid json*", "your * is not valid json*", "execute step*"]
  # Such an output tells the caller that a request has arrived. It is no answer to the customer.
  acknowledgements: [ok, success, accepted, queued, received, processed, event received,
                     message received, message processed, message queued, message sent,
                     message accepted, request accepted, "message * successfully",
                     "webhook * successfully", "event * successfully", webhook received,
                     workflow was started, mensagem recebida, mensagem processada,
                     "mensagem * com sucesso"]
  # Such a step works for the agent, and its output is not what the customer got.
  inner_steps: ["*router*", "*routing*", "*guard*", "*moderat*", "*classif*", "*intent*", "*judge*",
                "*grade*", "eval*", "*critic*", "*rewrit*", "*condens*", "*title*", "*summar*"]
  # In a trace that holds a whole call, these are a turn, the customer's speech and the agent's.
  turn_steps: [turn, "turn_*", "*_turn", exchange]
  customer_steps: [stt, asr, "user_turn", "user_speech*", "user_message", "user_utterance",
                   "user_transcript*", transcription, speech_to_text]
  agent_steps: [tts, agent_turn, "agent_speech*", agent_message, assistant_message, agent_response,
                text_to_speech, chat_output]

  # --- The agent framework ---
  # This observation has a call's arguments as its input, among these fields that every call gets.
  framework_call: [mcp.tool_call]
  framework_context: [tool_name, query, operator_instructions, transcript, message, text, intent,
                      use_mock, tenant_id, agent_id, agent_profile, business_keys, session,
                      session_id, session_key, session_metadata, original_session_id,
                      conversation_key, interaction_key, ura_call_id, message_id, channel,
                      channel_id, user_id, ani, from]
  # The framework's web server writes these traces beside the turns.
  framework_noise: [POST /gateway/message]

  # --- The rows of a file ---
  # A whole chat has its messages under one of these.
  chat: [messages, conversations, turns, conversation, dialogue, dialog, transcript, traj,
         chat_messages, utterances, mensagens]
  # A help desk keeps a chat's first message beside the list of the others, under one of these.
  opening_message: [source, first_message, initial_message, opening_message]
  # A row or an entry that is a whole turn has one of the first and one of the next, or a role's name
  # joined to one, such as `bot_reply`. A role's name alone counts only if there is no such key.
  turn_message: [user_message, customer_message, user_input, question, pergunta, query, prompt,
                 input, request, message, instruction, human, customer, cliente, user]
  turn_answer: [agent_message, assistant_message, bot_message, agent_response, bot_response, answer,
                resposta, response, reply, completion, output, assistant, bot, ai, agent]
  session: [session_id, conversation_id, thread_id, chat_id, session, conversation, dialogue_id,
            dialog_id, convo_id, conv_id, ticket_id, id_conversa, conversa_id, conversa]
  row_id: [id, message_id, msg_id, uuid]
  # Rows that have no time, or the same one, are put in order by this number.
  sequence: [sequence, seq, position, turn_index, message_index, turn_id, turn, index, idx, id,
             message_id]
  time: [timestamp, created_at, start_time, datetime, date, sent_at, started_at, created,
         create_time, created_time, created_on, inserted_at, date_created, date_sent, ts, time,
         data_hora, criado_em, enviado_em, dia]
  # These keys can hold other things too, so they count only when they hold a date.
  time_hint: [data, fecha, day]
  # Beside a date, this is the time of day.
  clock: [time, hora, horario, horário, hour]
  # These are copied into the chat's metadata, where the generic profile looks.
  chat_metadata: [agent_id, intent, channel, version, model, agent_model, prompt_version]

  # --- Environments ---
  # A name is a test environment's if it, or its first or last word, is one of these. `APP_ENV` is
  # production's if it is one of the next, and so is any name that ends with such a word.
  test_environments: [staging, stage, stg, dev, develop, development, test, testing, tests, teste, qa,
                      fqa, uat, hml, hom, homolog, homologacao, homologation, sandbox, local, preview,
                      preprod, preproduction, nonprod, ci, e2e, loadtest]
  production_environments: [prod, production, prd]
  experiment_environments: [sdk-experiment]

# An agent that needs rules of its own names one of these as its `trace_profile`. Each has any of the
# sections above, and changes them for that agent alone:
#
# profiles:
#   voice:
#     vocabulary:
#       customer_roles: [caller]
profiles:
