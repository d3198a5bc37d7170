generic:
  intent: [intent, topic]
