# The policy of refund_workflow.py: extractor, then crm-agent, then reviewer.

classes:
  customer_email: {fields: [customerEmail], mode: token}
  crm_token: {fields: [crmToken]}          # hidden: the model gets no reference to it at all

nodes:
  extractor: {reads: [input], publish: [summary]}
  crm-agent: {reads: [input, extractor], publish: [summary], tools: [crm_lookup]}
  reviewer: {}                             # sees only what was published

tools:
  crm_lookup:
    bindings:
      email: {classes: [customer_email], token_only: true}
      token: {state: input.crmToken}
    result: {allow: [status, refundEligible]}
