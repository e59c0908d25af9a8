kind: import
tasks:
  - source: {connection: vendor, file: "outbox/prices-*.csv", stray_rows: drop}
    target: {connection: shop, table: prices}
    operation: upsert
    key: [sku]
    mapping:
      sku: '"Article No."'
      price: '"Net Price"'
