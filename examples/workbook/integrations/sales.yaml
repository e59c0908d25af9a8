kind: import
tasks:
  - source: {file: sales.xlsx, sheet: Customers}
    target: {connection: shop, table: customers}

  - source: {file: sales.xlsx, sheet: Orders}
    target: {connection: shop, table: orders}
    mapping:
      customer_id: {relation: {task: customers, match: {Account: Account}}}
