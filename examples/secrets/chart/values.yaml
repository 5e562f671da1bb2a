database:
  user: shop
  port: 5432
  password: ""
