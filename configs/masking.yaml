# Your own masking rules. They add to the built-in ones, which masking_vocabulary.yaml lists.
# docs/privacy.md describes them, and `af-evaluator inspect` shows their effect.
masking:
  # Keys whose values are personal, under the kind of placeholder that they get. A key also counts
  # as a label in a sentence, and in the agent's question.
  keys:
    # id: [matricula, loyalty_number]
    # name: [indicado_por]

  # Regular expressions that match personal values. If one has a group, only that is masked.
  patterns:
    # id: ['MAT-\d{6}']

  # What is never masked.
  keep:
    # keys: [store_address]
    # patterns: ['\(11\) 4004-1000']
