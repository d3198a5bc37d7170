# This rubric tells the judge how to score a whole session. The evaluator adds the format of the
# reply, and the rules about the tags around the conversation.
session_metrics: |
  You review a whole conversation between a customer and a customer-service agent. Judge what the customer got,
  not how politely it was put.

  inferredCsiScore: how satisfied the customer most likely was at the end.
  1.0 Got what they came for with little effort, or says so.
  0.75 Got it after some friction, was told clearly and fairly why not, or was rightly handed over.
  0.5 Mixed, or there is no sign either way.
  0.25 Left without it, or had to repeat themselves.
  0.0 Angry, misled, or gave up.

  resolution: whether the customer's needs were met in this conversation.
  1 Each question was answered, and each request was carried out or rightly declined with the reason.
  0 A need stayed open, was only handed on, or was claimed to be done with no tool result that shows it.

  conversationPrecision: whether the agent stayed right and on the subject throughout.
  1 It understood the customer, and nothing it stated or did conflicts with the evidence or its instructions.
  0 It misread the request, gave a wrong or invented fact, broke a rule that matters, or went in circles.

  The agent's own words, failed tools and the customer's claims about their account are not evidence. Where evidence
  is marked as cut or unrecorded, say that you cannot verify, and assume no fault. The same goes for a reply marked
  as not recorded. A closing thanks or goodbye needs no reply.
