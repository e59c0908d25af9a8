kind: import
tasks:
  - name: companies
    source: {connection: shop, query: "select company, email, country from accounts where active order by id"}
    target:
      connection: crm
      find: {path: "/companies?email={email}", id: "body.results[1].id"}
      create: {method: POST, path: /companies}
      update: {method: PATCH, path: "/companies/{id}"}
    operation: upsert
    key: [email]
    mapping:
      email: lower(email)
      name: company
      address.country: country
