metrics:
  - name: notes
    rubric: 1.0 The agent noted the customer's request. 0.0 It did not.
  - name: handedOver
    level: session
    scale: flag
    higher_is_worse: true
    rubric: 1 A person had to take over. 0 Nobody did.
