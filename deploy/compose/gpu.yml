# docker compose -f deploy/compose/compose.yml -f deploy/compose/gpu.yml up --build
services:
  levee:
    image: levee:0.1.0
    # The same as in compose.yml, but the server must not fall back to the CPU.
    command:
      - --backend=cuda
      - --listen=0.0.0.0:7400
      - --listen=unix:/run/levee/socket
      - --metrics-listen=0.0.0.0:7401
      - --allow-plaintext
      - --capture-dir=/var/lib/levee/captures
    build:
      args: {FLAVOUR: gpu}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
