"""The values that tests plant, and a policy that declares them."""

SECRET = "Zq7-vault-93KfLm"
EMAIL = "pat@example.test"
AWKWARD = 'p@ss"<é9word'
KEY = "sk-proj-" + "Ab3dEf6hIj9kLm2nOp5qRs8tUv1wXy4z" * 2

POLICY = f"""
classes:
  secret: {{values: [{SECRET}, '{AWKWARD}'], fields: [crmToken], mode: token}}
  email: {{fields: [email]}}
  phone: {{fields: [phone]}}
tools:
  crm_lookup:
    bindings: {{token: secret}}
"""

# Some recorded prompts name a person, and some files their author.
NOBODY_HIDDEN = "{notice: false, classes: {person: {enabled: false}, address: {enabled: false}}}"
