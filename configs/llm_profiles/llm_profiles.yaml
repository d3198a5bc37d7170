# A profile is a named set of settings for the judge, and LLM_PROFILE chooses one. A value that is
# given here wins over the environment.
profiles:
  judge:
    temperature: 0
    max_tokens: 1000  # The evaluator raises this limit for a model that needs more.
