# Headless: its name resolves to every ready pod, and the client library spreads its calls over them.
apiVersion: v1
kind: Service
metadata:
  {{- include "levee.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "levee.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7400, targetPort: grpc}
    - {name: metrics, port: 7401, targetPort: metrics}
