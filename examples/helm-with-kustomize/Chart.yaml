apiVersion: v2
name: web
description: Stands in for a chart that someone else owns
version: 1.0.0
