-- Two runs as the Python evaluator leaves them: one that it uploaded, and one that failed.
INSERT INTO AGENTFW_EVALUATION_RUN (RUN_ID, AGENT_ID, SOURCE, PERIOD_START, PERIOD_END, STATUS,
    TOTAL_ITEMS, PROCESSED_ITEMS, FAILED_ITEMS, RETRY_COUNT, ERROR_MESSAGE, CREATED_AT, UPDATED_AT)
VALUES
    ('python-failed', 'billing', 'langfuse', '2026-07-29T00:00:00.000000Z',
        '2026-07-29T23:59:59.000000Z', 'FAILED', 0, 0, 0, 0,
        'could not parse: meu CPF é 529.982.247-25', '2026-07-30T05:00:15.000000Z',
        '2026-07-30T05:00:15.000000Z'),
    ('python-uploaded', 'billing', 'langfuse', '2026-07-30T00:00:00.000000Z',
        '2026-07-30T23:59:59.000000Z', 'COMPLETED', 1, 1, 0, 0, NULL,
        '2026-07-31T05:00:15.000000Z', '2026-07-31T05:00:30.000000Z');

INSERT INTO AGENTFW_EVALUATION_ITEM (ITEM_ID, RUN_ID, TRACE_ID, SESSION_ID, STATUS, ATTEMPT_COUNT,
    RAW_JSON, CREATED_AT, UPDATED_AT)
VALUES ('python-item', 'python-uploaded', 't', 's', 'COMPLETED', 1,
    '{"input_text": "meu CPF é 529.982.247-25", "output_text": "ok"}',
    '2026-07-31T05:00:20.000000Z', '2026-07-31T05:00:20.000000Z');

INSERT INTO AGENTFW_EVALUATION_RESULT (RESULT_ID, RUN_ID, ITEM_ID, TRACE_ID, SESSION_ID, JUDGE_NAME,
    JUDGE_TYPE, JUDGE_SCORE, ACCURACY_SCORE, ALUCINATION_SCORE, INFERRED_CSI_SCORE, RESOLUTION,
    CONVERSATION_PRECISION, RATIONALE, CREATED_AT)
VALUES
    ('python-turn', 'python-uploaded', 'python-item', 't', 's', 'trace_metrics', 'TRACE',
        0.5, 0.6, 0.1, NULL, NULL, NULL, 'CPF 529.982.247-25', '2026-07-31T05:00:21.000000Z'),
    ('python-session', 'python-uploaded', NULL, NULL, 's', 'session_metrics', 'SESSION',
        NULL, NULL, NULL, 0.7, 1, 0, 'Resolvida.', '2026-07-31T05:00:22.000000Z');

INSERT INTO AGENTFW_EVALUATION_PROGRESS_EVENT (RUN_ID, STAGE, MESSAGE, DETAILS_JSON, CREATED_AT)
VALUES
    ('python-uploaded', 'ITEM_COMPLETED', 'done', '{"input": "meu CPF é 529.982.247-25"}',
        '2026-07-31T05:00:21.000000Z'),
    ('python-uploaded', 'GCS_UPLOADED', 'uploaded',
        '{"uri": "gs://raw/contas/AGENTE_billing_LLM_JUDGE_20260731_020015.TXT.GZ"}',
        '2026-07-31T05:00:30.000000Z');
