image: {tag: "1"}
