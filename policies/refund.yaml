# A refund workflow. The agent looks a customer up in the CRM with an address and a token
# that the model never sees, and no other tool can be given either of them.

classes:
  customer_email: {fields: [customerEmail], mode: token, reveal: true}
  crm_token: {fields: [crmToken], mode: token}
  id_card: {fields: [customer.idCard], mode: masked}
  mobile: {fields: [mobile], mode: hint, hint: mobile number}
  rating: {fields: [internalScore], mode: hidden}
  person: {reveal: true}

tools:
  crm_lookup:
    bindings:
      email: [customer_email, email]
      token: crm_token
  # Pydantic AI returns a structured answer as a call to this tool.
  final_result*: {unbound: reveal}

# `gateway check refund` runs these.
tests:
  - name: The order goes out, and the customer does not
    send: '{"orderId": "20260903001", "customerEmail": "alice@example.com", "internalScore": 82.5}'
    hides: [alice@example.com, '82.5']
    shows: ['20260903001']
  - name: The CRM gets the address and the token
    call: crm_lookup
    arguments: {email: <customer_email>, token: <crm_token>}
    expect: allowed
  - name: A search does not get the token
    call: web_search
    arguments: {query: is <crm_token> valid}
    expect: refused
