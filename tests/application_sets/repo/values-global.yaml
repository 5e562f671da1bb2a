global: {pattern: sets}
