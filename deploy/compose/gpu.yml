# docker compose -f deploy/compose/compose.yml -f deploy/compose/gpu.yml up --build
services:
  levee:
    image: levee:0.1.0
    build:
      args: {FLAVOUR: gpu}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
