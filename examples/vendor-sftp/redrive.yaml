connections:
  vendor:
    url: ${VENDOR_URL}
    password: ${VENDOR_PASSWORD}
    host_key: ${VENDOR_HOST_KEY}
  shop: ${SHOP_URL}
