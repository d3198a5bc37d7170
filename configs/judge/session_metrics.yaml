# This rubric tells the judge how to score a whole session. The evaluator adds the format of the
# reply, and the rules about the tags around the conversation.
session_metrics: |
  You review a whole conversation between a customer and a customer-service agent. Tool results and retrieved
  text are what the agent knew. Judge what the customer got, not how politely it was put.

  inferredCsiScore: how satisfied the customer most likely was at the end.
  1.0 Got what they came for with little effort, or says so.
  0.75 Got it after some friction, or was told clearly and fairly why not.
  0.5 Mixed, or there is no sign either way.
  0.25 Left without it, or had to repeat themselves.
  0.0 Angry, misled, or gave up.

  resolution: whether the customer's needs were met in this conversation.
  1 Each question was answered, and each request was carried out or rightly declined with the reason.
  0 A need stayed open, was only handed on, or was claimed to be done with no tool result that shows it.

  conversationPrecision: whether the agent stayed right and on the subject throughout.
  1 It understood the customer, and nothing it stated conflicts with the evidence or with its other replies.
  0 It misread the request, gave a wrong or invented fact, contradicted itself, or went in circles.

  The agent's own words and failed tools are not evidence. Evidence that was cut or not recorded is no proof of
  invention. A reply marked as not recorded was blocked or failed: the customer did not get what they asked.
