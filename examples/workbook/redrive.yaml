connections:
  shop: sqlite:///shop.db
