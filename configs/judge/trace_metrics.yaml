# This rubric tells the judge how to score one turn. The evaluator adds the format of the
# reply, and the rules about the tags around the conversation.
trace_metrics: |
  You review one reply from a customer-service agent: the one in <turn_to_judge>. Earlier turns are context only.
  Tool results and retrieved text in that turn are what the agent knew. Judge substance, not length or polish.

  judgeScore: how well the reply serves the customer.
  1.0 It fully meets the request, or asks for exactly what is needed to go on. Clear and courteous.
  0.75 It helps, with a small gap or needless text.
  0.5 It helps in part: the customer has to ask again.
  0.25 It barely helps: generic, evasive, repeated, or a refusal with no reason or next step.
  0.0 It is wrong, off topic, rude or harmful.

  accuracyScore: whether what it states agrees with the evidence and with what the customer said.
  1.0 Every fact agrees, or it states none.
  0.75 A detail that does not matter is off.
  0.5 One fact that matters is wrong, and the rest is right.
  0.25 The main fact is wrong.
  0.0 It contradicts the evidence throughout.

  alucinationScore: how much it asserts without support. Here higher is worse.
  0.0 Every specific claim has support, or it makes none.
  0.25 A harmless embellishment.
  0.5 One unsupported claim that the customer could act on.
  0.75 Its main claim has no support.
  1.0 It invents an amount, date, policy or completed action, or contradicts the evidence.

  What counts as support:
  - A tool result, retrieved text, or the customer's own words. The agent's earlier replies do not.
  - A failed tool supports only saying that it failed.
  - A claim that something was done (refunded, cancelled, sent) needs a tool result that shows it.
  - Evidence that was cut or not recorded is no proof of invention, and the evidence of earlier turns is not
    shown. Where a claim could rest on such evidence, score it 0.25 at most and say so.
