# A refund workflow. The agent looks a customer up in the CRM with an address and a token
# that the model never sees, and no other tool can be given either of them.

classes:
  customer_email: {fields: [customerEmail], mode: token, reveal: true}
  crm_token: {fields: [crmToken], mode: token}
  id_card: {fields: [customer.idCard], mode: masked}
  mobile: {fields: [mobile], mode: hint, hint: mobile number}
  rating: {fields: [internalScore], mode: hidden}

tools:
  crm_lookup:
    bindings:
      email: [customer_email, email]
      token: crm_token
