kind: import
tasks:
  - source:
      connection: desk
      path: /tickets
      records: results
      paginate: {next_url: links.next}
    target: {connection: reports, table: tickets, create: true}
    operation: upsert
    key: [id]
    mapping:
      company: requester.company
      minutes: cast(minutes as integer)
