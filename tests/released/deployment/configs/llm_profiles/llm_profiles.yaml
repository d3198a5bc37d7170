profiles:
  judge:
    model: ${JUDGE_MODEL}
    temperature: 0
    max_tokens: 800
    output_price: 10
