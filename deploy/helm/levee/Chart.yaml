apiVersion: v2
name: levee
description: GPU reconstruction service for particle physics
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
