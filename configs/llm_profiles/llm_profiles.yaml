# LLM_PROFILE picks one. A value given here wins over the environment.
profiles:
  judge:
    temperature: 0
    max_tokens: 1000  # raised by itself for a model that needs more
