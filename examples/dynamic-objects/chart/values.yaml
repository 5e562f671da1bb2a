tenants:
  billing:
    acme: {plan: gold, seats: 250}
    globex: {plan: silver, seats: 40}
  search:
    acme: {plan: bronze, seats: 10}
