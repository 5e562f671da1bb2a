apiVersion: v2
name: web
description: A Deployment whose images the plugin pins
version: 1.0.0
