apiVersion: 1
providers:
  - {name: levee, type: file, options: {path: /etc/levee/grafana}}
