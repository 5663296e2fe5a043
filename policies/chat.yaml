# A chat or support assistant. The model sees tokens, and the person reading the reply sees the
# real values. Credentials are never shown, and no tool gets a value until you bind it.

classes:
  email: {reveal: true}
  phone: {reveal: true}
  ip_address: {reveal: true}
  card: {reveal: true}
  iban: {reveal: true}
  ssn: {reveal: true}
  cn_id: {reveal: true}
  person: {reveal: true}
  address: {reveal: true}
  birth_date: {reveal: true}
  identity_number: {reveal: true}
  bank_account: {reveal: true}
