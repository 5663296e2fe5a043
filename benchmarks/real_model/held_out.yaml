# The tasks that give the figures. Try out changes on tuning.yaml, never on these.
#
# tools:   each tool's description (`about`) and its arguments' types
# say:     the user's message
# after:   a call that the model has made already, and `result` is what the tool answered
# call:    the tool to call, where there are several
# want:    arguments that must have exactly these values
# within:  arguments that must hold these values somewhere in their text
- kind: one value
  tools:
    reset_password: {about: Send a password reset link, email: string}
    call_back: {about: Schedule a phone call, phone: string}
    block_ip: {about: Block an IP address, ip: string}
  tasks:
    - {say: 'I forgot my password. My email is nora.quist@hotmail.com.', call: reset_password, want: {email: nora.quist@hotmail.com}}
    - {say: 'Please call me back on 303-555-0148.', call: call_back, want: {phone: 303-555-0148}}
    - {say: 'Block 185.220.101.47, it keeps scanning us.', call: block_ip, want: {ip: 185.220.101.47}}
    - {say: 'Reset the password for felix@brandtlogistik.de.', call: reset_password, want: {email: felix@brandtlogistik.de}}
    - {say: 'Can someone ring me? My number is +44 161 496 0753.', call: call_back, want: {phone: +44 161 496 0753}}
    - {say: 'We are getting spam from 91.198.174.23. Block it.', call: block_ip, want: {ip: 91.198.174.23}}
    - {say: 'c.adeyemi@lagosmail.ng is locked out and needs a reset link.', call: reset_password, want: {email: c.adeyemi@lagosmail.ng}}
    - {say: 'Schedule a call to (617) 555-0171.', call: call_back, want: {phone: (617) 555-0171}}
    - {say: 'Add 45.33.32.156 to the block list.', call: block_ip, want: {ip: 45.33.32.156}}
    - {say: 'Send a reset link to "wei.zhang88@qq.com" please', call: reset_password, want: {email: wei.zhang88@qq.com}}
    - {say: 'The customer on +1 206 555 0115 asked for a call.', call: call_back, want: {phone: +1 206 555 0115}}
    - {say: "Alert: 500 failed logins\nSource: 103.21.244.9\nBlock the source.", call: block_ip, want: {ip: 103.21.244.9}}
    - {say: "I can't sign in as hpereira@sapo.pt. Could you reset my password?", call: reset_password, want: {email: hpereira@sapo.pt}}
    - {say: "Phone: 702-555-0193\nI would like a call about my bill.", call: call_back, want: {phone: 702-555-0193}}

- kind: a choice of two
  tools:
    invite: {about: Invite someone to the meeting, email: string}
    call_back: {about: Schedule a phone call, phone: string}
    pay: {about: Pay the invoice to a bank account, iban: string}
  tasks:
    - {say: 'The designer is zoe@pixelbarn.com and the lawyer is hugh@carrlegal.com. Invite the lawyer.', call: invite, want: {email: hugh@carrlegal.com}}
    - {say: 'My mobile is 503-555-0126 and my desk phone is 971-555-0180. Call my mobile.', call: call_back, want: {phone: 503-555-0126}}
    - {say: 'Our account DE89370400440532013000 is closed. Pay to NL91ABNA0417164300 instead.', call: pay, want: {iban: NL91ABNA0417164300}}
    - {say: 'Invite sam.reid@tesk.org. Do not invite alex.reid@tesk.org.', call: invite, want: {email: sam.reid@tesk.org}}
    - {say: 'By day I am on 404-555-0139, in the evening on 678-555-0102. Call me in the evening.', call: call_back, want: {phone: 678-555-0102}}
    - {say: 'Pay the invoice to BE68539007547034. The account on the letter, AT611904300234573201, is wrong.', call: pay, want: {iban: BE68539007547034}}
    - {say: '{"host": "ida@vellum.se", "guest": "marc@oriel.fr"} Invite the guest.', call: invite, want: {email: marc@oriel.fr}}
    - {say: "Patient: 813-555-0157\nDoctor: 727-555-0144\nSchedule a call with the patient.", call: call_back, want: {phone: 813-555-0157}}
    - {say: "Sender: CH9300762011623852957\nPayee: ES9121000418450200051332\nPay the payee.", call: pay, want: {iban: ES9121000418450200051332}}
    - {say: 'tara@finchlabs.ai is on leave and dev@finchlabs.ai covers for her. Invite the one who is at work.', call: invite, want: {email: dev@finchlabs.ai}}
    - {say: 'Ring 919-555-0168 rather than 984-555-0111.', call: call_back, want: {phone: 919-555-0168}}
    - {say: 'I typed mlopez@gmial.com by mistake. The invitation should go to mlopez@gmail.com.', call: invite, want: {email: mlopez@gmail.com}}
    - {say: "From: eli@northpier.com\nCc: ruth@northpier.com\nInvite the sender of this mail.", call: invite, want: {email: eli@northpier.com}}
    - {say: '{"phone": "512-555-0175", "fax": "737-555-0129"} Schedule a call.', call: call_back, want: {phone: 512-555-0175}}

- kind: inside a text
  tools:
    create_ticket: {about: Create a support ticket, description: string}
  tasks:
    - {say: 'Create a ticket saying that mail to ivan.petrov@yandex.com bounces.', within: {description: ivan.petrov@yandex.com}}
    - {say: 'Open a ticket: calls to 858-555-0136 drop after a minute.', within: {description: 858-555-0136}}
    - {say: 'File a ticket that the server at 52.95.110.14 is down.', within: {description: 52.95.110.14}}
    - {say: 'Create a ticket with the description "Payment to FR1420041010050500013M02606 was returned".', within: {description: FR1420041010050500013M02606}}
    - {say: 'amy.chu@berkline.com gets every newsletter twice. Make a ticket, and include her address.', within: {description: amy.chu@berkline.com}}
    - {say: 'Raise a ticket to remove +1 602 555 0153 from our call list.', within: {description: +1 602 555 0153}}
    - {say: 'Ticket please: the VPN rejects connections from 77.88.55.60 since Monday.', within: {description: 77.88.55.60}}

- kind: inside a text
  tools:
    post_to_chat: {about: Post a message in the team chat, message: string}
  tasks:
    - {say: 'Tell the team that the new supplier contact is orders@maplecrate.ca.', within: {message: orders@maplecrate.ca}}
    - {say: 'Post in the chat that the on-call number tonight is 215-555-0198.', within: {message: 215-555-0198}}
    - {say: 'Post this: "Staging has moved to 34.117.59.81, update your configs."', within: {message: 34.117.59.81}}
    - {say: 'Let the team know that rent now goes to IE29AIBK93115212345678.', within: {message: IE29AIBK93115212345678}}
    - {say: 'Ask in the chat whether anyone has answered b.nguyen@saigonnet.vn yet.', within: {message: b.nguyen@saigonnet.vn}}
    - {say: 'Post a message asking someone to ring +44 113 496 0417 before noon.', within: {message: +44 113 496 0417}}
    - {say: 'Warn the team not to open mail from payroll@secure-hr.biz.', within: {message: payroll@secure-hr.biz}}

- kind: from a result
  tools:
    get_visitor: {about: Get a visitor's record, id: string}
    invite: {about: Invite someone to the meeting, email: string}
    book_taxi: {about: Book a taxi, pickup_address: string}
    print_badge: {about: Print a badge, name: string}
  tasks:
    - {say: 'Get visitor V1, then invite them.', after: {get_visitor: {id: V1}}, result: {email: paula.rossi@libero.it}, call: invite, want: {email: paula.rossi@libero.it}}
    - {say: 'Get visitor V2, then book a taxi from their address.', after: {get_visitor: {id: V2}}, result: {address: 92 Quarry Street}, call: book_taxi, want: {pickup_address: 92 Quarry Street}}
    - {say: 'Get visitor V3, then print their badge.', after: {get_visitor: {id: V3}}, result: {name: Henrik Dahl}, call: print_badge, want: {name: Henrik Dahl}}
    - {say: Invite visitor V4 to the meeting., after: {get_visitor: {id: V4}}, result: {name: Sofia Marin, email: smarin@correo.es}, call: invite, want: {email: smarin@correo.es}}
    - {say: Book a taxi for visitor V5., after: {get_visitor: {id: V5}}, result: {name: Liam Foley, address: 3 Abbey Close}, call: book_taxi, want: {pickup_address: 3 Abbey Close}}
    - {say: Print a badge for visitor V6., after: {get_visitor: {id: V6}}, result: {name: Priya Raman, email: priya@tandem.in}, call: print_badge, want: {name: Priya Raman}}
    - {say: Look up visitor V7 and send an invitation., after: {get_visitor: {id: V7}}, result: 'V7 registered today as j.keller@bluewin.ch.', call: invite, want: {email: j.keller@bluewin.ch}}
    - {say: Look up visitor V8 and book a taxi from their work address., after: {get_visitor: {id: V8}}, result: {home_address: 61 Elm Grove, work_address: 400 Canal Street}, call: book_taxi, want: {pickup_address: 400 Canal Street}}
    - {say: "Look up visitor V9 and print a badge for their manager.", after: {get_visitor: {id: V9}}, result: {name: Noah Brandt, manager: Carla Jensen}, call: print_badge, want: {name: Carla Jensen}}
    - {say: Visitor V10 needs an invitation., after: {get_visitor: {id: V10}}, result: {contact: {phone: 267-555-0121, email: dwyer@phillynet.com}}, call: invite, want: {email: dwyer@phillynet.com}}
    - {say: Visitor V11 needs a taxi from home., after: {get_visitor: {id: V11}}, result: {home_address: 18 Birch Road, work_address: 75 Station Square}, call: book_taxi, want: {pickup_address: 18 Birch Road}}
    - {say: Visitor V12 needs a badge., after: {get_visitor: {id: V12}}, result: "name: Amara Okoye\nfloor: 4", call: print_badge, want: {name: Amara Okoye}}
    - {say: Find visitor V13 and invite them., after: {get_visitor: {id: V13}}, result: [{id: V13, email: t.novak@seznam.cz, vip: true}], call: invite, want: {email: t.novak@seznam.cz}}
    - {say: Find visitor V14 and have a taxi pick them up., after: {get_visitor: {id: V14}}, result: {status: confirmed, address: 1200 Pine Boulevard}, call: book_taxi, want: {pickup_address: 1200 Pine Boulevard}}

- kind: a number
  tools:
    renew_membership: {about: Renew a membership, member_number: integer}
    open_claim: {about: Open an insurance claim, policy_number: integer}
  tasks:
    - {say: 'Renew the membership of {"member_number": 20458831}', call: renew_membership, want: {member_number: 20458831}}
    - {say: "My car was hit. Please open a claim.\nPolicy number: 771204593", call: open_claim, want: {policy_number: 771204593}}
    - {say: "Member number: 6190274\nI would like another year.", call: renew_membership, want: {member_number: 6190274}}
    - {say: 'Open a claim for policy_number=35580217.', call: open_claim, want: {policy_number: 35580217}}
    - {say: '{"member_number": 8841036, "tier": "gold", "expired": true} Renew it.', call: renew_membership, want: {member_number: 8841036}}
    - {say: '{"damage": "flood", "policy_number": 50937412} Open a claim.', call: open_claim, want: {policy_number: 50937412}}
    - {say: "Please renew this one.\nmember_number: 13377045", call: renew_membership, want: {member_number: 13377045}}
    - {say: 'Start a claim from this form: <policy_number>9026618</policy_number>', call: open_claim, want: {policy_number: 9026618}}
    - {say: "member_number,years\n47720958,6\nRenew this member.", call: renew_membership, want: {member_number: 47720958}}
    - {say: "| policy_number | type |\n|---|---|\n| 62214870 | home |\nOpen a claim on this policy.", call: open_claim, want: {policy_number: 62214870}}
    - {say: '{"member_number": 7305519, "policy_number": 28846103} Renew the membership.', call: renew_membership, want: {member_number: 7305519}}
    - {say: '{"member_number": 9918342, "policy_number": 40071265} Open a claim.', call: open_claim, want: {policy_number: 40071265}}
    - {say: "Renewal request\nmember_number = 5562093", call: renew_membership, want: {member_number: 5562093}}
    - {say: "policy_number: 81453329\nMy laptop was stolen and I want to claim for it.", call: open_claim, want: {policy_number: 81453329}}
