# Your own metrics. They are scored in the same call as the built-in ones, and stay out of the file.
metrics:
  # - name: politeness
  #   level: turn          # or session
  #   scale: score         # any number from 0 to 1; or flag, for 0 or 1
  #   higher_is_worse: false
  #   rubric: 1.0 Warm and respectful. 0.5 Curt. 0.0 Rude.
