# An example of a job that uses the fleet of kubernetes.yaml. application.Dockerfile makes such an
# image. From this folder, in the job's own namespace:
#   kubectl create secret generic kiln-client --from-file=secrets/writer
#   kubectl apply -f kubernetes-client.yaml
# A writer can run code in every other client, so give secrets/reader to the namespaces that you do
# not trust so far.
apiVersion: batch/v1
kind: Job
metadata:
  name: kiln-client
spec:
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: job
          image: application
          command: [kiln, run, --summary, --]
          args: [python, train.py]
          env:
            # Each replica's certificate is checked against this name, and not the pod's address.
            - {name: KILN_SERVER, value: "dns:///kiln-replicas.kiln.svc.cluster.local:7878"}
            - {name: KILN_TLS_CA, value: /etc/kiln/tls.crt}
            - {name: KILN_TOKEN_FILE, value: /etc/kiln/token}
            # The frameworks need a home for their own caches. It may start empty.
            - {name: HOME, value: /home/job}
            # PyTorch asks for the user's name, and the image has none for this user id.
            - {name: USER, value: job}
          resources:
            limits: {nvidia.com/gpu: "1"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /home/job}
            - {name: secrets, mountPath: /etc/kiln, readOnly: true}
      volumes:
        - name: home
          emptyDir: {}
        - name: secrets
          secret: {secretName: kiln-client}
