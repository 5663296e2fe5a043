"""Protecting a record and binding a call with no server. Run it as it is."""

import tempfile

import gateway

with tempfile.TemporaryDirectory() as folder, gateway.Gateway("refund", data_dir=folder) as g:
    session = g.session("run-17")

    shown = session.protect({"customerEmail": "alice@example.com", "crmToken": "crm-7Hq2Lx"})
    print("The model may see:", shown)

    from_the_model = {"email": shown["customerEmail"], "token": shown["crmToken"]}
    print("crm_lookup gets:", session.bind("crm_lookup", from_the_model))

    try:
        session.bind("web_search", {"query": shown["customerEmail"]})
    except gateway.CallRefused as refusal:
        print(refusal)
