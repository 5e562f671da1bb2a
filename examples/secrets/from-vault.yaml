database:
  password: <path:secret/data/shop/database#password>
