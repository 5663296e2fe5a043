# The policy under which the tasks run. Each value that a task asks for reaches the model as a token.
classes:
  person: {fields: [name, manager], mode: token}
  address: {fields: [address, billing_address, home_address, work_address], mode: token}
  account: {fields: [account_id, member_number, policy_number], mode: token}

tools:
  # tuning.yaml
  find_customer: {bindings: {query: [email, phone, person]}}
  send_receipt: {bindings: {email: email}}
  add_note: {bindings: {text: &any [email, phone, iban, ip_address, person, address]}}
  ship_parcel: {bindings: {address: address}}
  close_account: {bindings: {account_id: account}}
  # held_out.yaml
  reset_password: {bindings: {email: email}}
  call_back: {bindings: {phone: phone}}
  block_ip: {bindings: {ip: ip_address}}
  invite: {bindings: {email: email}}
  pay: {bindings: {iban: iban}}
  create_ticket: {bindings: {description: *any}}
  post_to_chat: {bindings: {message: *any}}
  book_taxi: {bindings: {pickup_address: address}}
  print_badge: {bindings: {name: person}}
  renew_membership: {bindings: {member_number: account}}
  open_claim: {bindings: {policy_number: account}}
