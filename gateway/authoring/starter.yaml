# A starter policy. Put your own fields and tools in place of these, then:
#   gateway check policy.yaml
#   gateway serve --policy policy.yaml --inspect

# upstream: https://api.openai.com/v1

# What the model must not see. On without being listed: credential, card, iban, cn_id, ssn,
# email, ip_address, phone, person, address, birth_date, identity_number and bank_account.
classes:
  # The model sees [[p:account:k3x9w2mqa7bd]], and a bound argument gets the value.
  account: {fields: [accountNumber], mode: token}
  # The model sees [hidden], and there is no way back.
  pay: {fields: [salary], mode: hidden}
  # A class can also be a list of values, or a pattern.
  # project: {values: [Blue Falcon], mode: token}
  # employee_id: {pattern: 'EMP-\d{6}', mode: token}

# Which argument of which tool gets real values. A token anywhere else refuses the call.
tools:
  look_up_account:
    bindings:
      number: [account, bank_account]
      holder: person

# `gateway check` runs these. <account> is that class's token.
tests:
  - name: An account's number, its holder and her pay stay in
    send: |
      {"accountNumber": "A-4471-0093", "salary": 91000, "plan": "basic",
       "note": "Maria Gonzalez has moved to 12 Elm Street."}
    hides: [A-4471-0093, '91000', Gonzalez, 12 Elm Street]
    shows: [basic]
  - name: The look-up gets the number
    call: look_up_account
    arguments: {number: <account>}
    expect: allowed
  - name: A search does not
    call: web_search
    arguments: {query: who owns <account>}
    expect: refused
