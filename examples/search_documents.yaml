# gateway serve --policy examples/search_documents.yaml
shared_index: true
classes:
  contract: {fields: [contract], mode: token}
