# Every default, four declared fields, and the bindings that the recorded agents need.

classes:
  first_name: {fields: [first_name], mode: token}
  last_name: {fields: [last_name], mode: token}
  address1: {fields: [address1], mode: token}
  zip: {fields: [zip], mode: token}

tools:
  find_user_id_by_email:
    bindings: {email: email}
  find_user_id_by_name_zip:
    bindings:
      first_name: [first_name, person]
      last_name: [last_name, person]
      zip: [zip, address]
  modify_*_address:
    bindings: {'**': [address1, zip, address], user_id: &user_id [first_name, last_name, person]}
  get_user_details:
    bindings: {user_id: *user_id}
  get_customer_by_phone:
    bindings: {phone_number: phone}
