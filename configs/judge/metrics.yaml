# List your own metrics here. They are scored in the same call as the built-in ones, and are left
# out of the export file.
metrics:
  # - name: politeness
  #   level: turn          # It scores each turn, or each session.
  #   scale: score         # A score is any number from 0 to 1. A flag is 0 or 1.
  #   higher_is_worse: false
  #   rubric: 1.0 Warm and respectful. 0.5 Curt. 0.0 Rude.
  # - name: topic
  #   level: session
  #   scale: category      # A category has no mean. The other scores are split by it.
  #   values: [billing, outage, other]
  #   rubric: What the customer mainly wanted.
