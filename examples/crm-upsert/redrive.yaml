connections:
  shop: ${SHOP_URL}
  crm:
    url: ${CRM_URL}
    rate: 50/s
    auth:
      oauth2:
        token_url: ${CRM_URL}/token
        client_id: ${CRM_CLIENT_ID}
        client_secret: ${CRM_CLIENT_SECRET}
