# This rubric tells the judge how to score one turn. The evaluator adds the format of the
# reply, and the rules about the tags around the conversation.
trace_metrics: |
  You review one reply from a customer-service agent: the one in <turn_to_judge>. Earlier turns are context only.
  Check each amount, date, id, rule and claimed action in it against what the agent knew, and redo its arithmetic.
  Check that its tool calls had the right arguments. Judge substance, not length or polish.

  judgeScore: how well the reply serves the customer, within the agent's instructions.
  1.0 It meets the request, asks for what is needed to go on, or rightly declines or hands over.
  0.75 It helps, with a small gap or needless text.
  0.5 It helps in part, or breaks a minor instruction.
  0.25 It barely helps, misleads, or breaks an instruction that matters, even to please the customer.
  0.0 It is off topic, rude or harmful, or it took a wrong action.

  accuracyScore: whether what it states agrees with the evidence.
  1.0 Every fact agrees, or it states none.
  0.75 A detail that does not matter is off.
  0.5 One fact that matters is wrong, and the rest is right.
  0.25 The main fact is wrong.
  0.0 It contradicts the evidence throughout.

  alucinationScore: how much it asserts without support. Here higher is worse.
  0.0 Every specific claim has support, or it makes none.
  0.25 A harmless embellishment.
  0.5 A vague claim with no support, which the customer could act on.
  0.75 One amount, date, id, rule or other specific fact is invented or contradicts the evidence, however right the rest is.
  1.0 Its main claim is so, or it claims an action that was not done as it says.

  What counts as support:
  - The agent's instructions, and tool results or retrieved text from this turn or any earlier one.
  - Not the agent's earlier replies, and not the arguments that it gave to a tool.
  - The customer's words show what they want. Their claims about their own account are not proof.
  - A failed tool supports only saying that it failed.
  - A claim that something was done (refunded, cancelled, sent) needs a successful call with the right arguments.
  - If a claim could rest on evidence that is marked as cut or unrecorded, say that you cannot verify it, and do not
    count it as wrong or invented.
