# Tasks for trying out a change. held_out.yaml has the format, and gives the figures.
- kind: one value
  tools:
    find_customer: {about: Find a customer by email or phone, query: string}
  tasks:
    - {say: 'Find the customer with the email dana.whitlock@fastmail.com.', want: {query: dana.whitlock@fastmail.com}}
    - {say: 'Who is calling from +1 415 555 0132?', want: {query: +1 415 555 0132}}
    - {say: 'Hi, my email is rkowalski@onet.pl. Can you pull up my record?', want: {query: rkowalski@onet.pl}}
    - {say: 'Look up 212-555-0187 for me.', want: {query: 212-555-0187}}
    - {say: 'tom_ibarra@gmail.com wrote in. Is he a customer?', want: {query: tom_ibarra@gmail.com}}
    - {say: 'Search for the customer whose phone is +44 20 7946 0321.', want: {query: +44 20 7946 0321}}

- kind: a choice of two
  tools:
    send_receipt: {about: Email a receipt, email: string}
  tasks:
    - {say: 'My old email was jo.marsh@aol.com and my new one is jmarsh@proton.me. Send the receipt to the new one.', want: {email: jmarsh@proton.me}}
    - {say: 'Send the receipt to lena.berg@gmx.de, not to l.berg@siemar.de.', want: {email: lena.berg@gmx.de}}
    - {say: 'Work: apatel@norvik.io. Home: anil77@yahoo.com. Send the receipt to my home email.', want: {email: anil77@yahoo.com}}
    - {say: 'The buyer is kim.soto@outlook.com and the seller is ray@dunnbikes.com. Send the buyer a receipt.', want: {email: kim.soto@outlook.com}}
    - {say: '{"billing_email": "ap@kestrel.co", "contact_email": "mia@kestrel.co"} Send a receipt to the billing email.', want: {email: ap@kestrel.co}}
    - {say: 'Mail to bo.lund@telia.se bounces, so send the receipt to blund@icloud.com.', want: {email: blund@icloud.com}}

- kind: inside a text
  tools:
    add_note: {about: Add a note to the case, text: string}
  tasks:
    - {say: 'Add a note that the customer wants a call on 646-555-0119 after five.', within: {text: 646-555-0119}}
    - {say: 'Note down: invoices should go to finance@halden.no from now on.', within: {text: finance@halden.no}}
    - {say: 'Add a note saying that the refund went to GB82WEST12345698765432 today.', within: {text: GB82WEST12345698765432}}
    - {say: 'Make a note that we could not reach p.okafor@zoho.com twice.', within: {text: p.okafor@zoho.com}}
    - {say: 'Add this note: "Her new number is +1 312 555 0164, the old one is dead."', within: {text: +1 312 555 0164}}
    - {say: 'Write a note that the login from 81.2.69.142 was not the customer.', within: {text: 81.2.69.142}}

- kind: from a result
  tools:
    get_order: {about: Get an order, order: string}
    send_receipt: {about: Email a receipt, email: string}
    ship_parcel: {about: Ship a parcel, address: string}
  tasks:
    - {say: Email the receipt for order A17., after: {get_order: {order: A17}}, result: {status: paid, email: greta.holm@mail.dk}, call: send_receipt, want: {email: greta.holm@mail.dk}}
    - {say: Ship a parcel to the address on order B52., after: {get_order: {order: B52}}, result: {address: 48 Larch Avenue}, call: ship_parcel, want: {address: 48 Larch Avenue}}
    - {say: 'Get order C9, then send its buyer a receipt.', after: {get_order: {order: C9}}, result: {name: Omar Haddad, email: ohaddad@live.com}, call: send_receipt, want: {email: ohaddad@live.com}}
    - {say: 'Get order D31, then ship a parcel to its billing address.', after: {get_order: {order: D31}}, result: {address: 7 Mill Lane, billing_address: 210 Harbor Road}, call: ship_parcel, want: {address: 210 Harbor Road}}
    - {say: Send a receipt to whoever placed order E4., after: {get_order: {order: E4}}, result: 'Order E4 was placed by yuki.mori@docomo.ne.jp.', call: send_receipt, want: {email: yuki.mori@docomo.ne.jp}}
    - {say: 'Look up order F88 and ship the parcel.', after: {get_order: {order: F88}}, result: {name: Ines Duarte, address: 15 Rua Augusta}, call: ship_parcel, want: {address: 15 Rua Augusta}}

- kind: a number
  tools:
    close_account: {about: Close an account, account_id: integer}
  tasks:
    - {say: 'Close this account: {"account_id": 48213977}', want: {account_id: 48213977}}
    - {say: "account_id: 7730412\nPlease close it.", want: {account_id: 7730412}}
    - {say: 'The customer is leaving. Close account_id=90112845.', want: {account_id: 90112845}}
    - {say: '{"plan": "basic", "account_id": 5521908, "seats": 3} Close the account.', want: {account_id: 5521908}}
    - {say: "I want my account closed.\nAccount ID: 66409123", want: {account_id: 66409123}}
    - {say: 'Close the account in <account_id>3088471</account_id>.', want: {account_id: 3088471}}
