# An agent beside one application. docs/deploy.md says what to set, and how to make the secret.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  shareProcessNamespace: true
  # A service named pitviper would otherwise set PITVIPER_* variables.
  enableServiceLinks: false
  nodeSelector:
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
  containers:
    - name: app
      image: your-application
      env:
        # The agent reads its labels from the application's environment.
        - {name: OTEL_SERVICE_NAME, value: shop}
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
        seccompProfile: {type: RuntimeDefault}
  # A native sidecar starts before the application and stops after it, and lets a Job complete.
  initContainers:
    - name: pitviper
      image: pitviper
      restartPolicy: Always
      args: [agent, --all]
      env:
        - {name: PITVIPER_DIR, value: /var/lib/pitviper}
        - {name: PITVIPER_MAX_SIZE, value: 200M}
        - {name: PITVIPER_PUSH, value: "https://pyroscope.example"}
        - {name: PITVIPER_PUSH_AUTH_FILE, value: /etc/pitviper/push-auth}
        - {name: PITVIPER_LISTEN, value: ":7464"}
        - {name: PITVIPER_TOKEN_FILE, value: /etc/pitviper/token}
      ports:
        - {name: pitviper, containerPort: 7464}
      # The application starts once this passes, so its first moments are recorded. There is no
      # other probe: while any container is unready or restarting, the pod gets no traffic.
      startupProbe:
        httpGet: {path: /livez, port: pitviper}
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 60
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {cpu: 500m, memory: 256Mi}
      securityContext:
        # Kubernetes gives added capabilities to no other user.
        runAsUser: 0
        runAsGroup: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          # SETUID, SETGID and CHOWN let the network half become nobody, and own the push spool.
          # Debian's and Ubuntu's kernels, and CRI-O's older seccomp profile, ask for SYS_ADMIN.
          add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID, CHOWN, SYS_ADMIN]
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: captures, mountPath: /var/lib/pitviper}
        - {name: run, mountPath: /run}
        - {name: secrets, mountPath: /etc/pitviper, readOnly: true}
  volumes:
    # For the socket that 'pitviper capture' asks at. The agent makes a safe folder in it.
    - name: run
      emptyDir: {medium: Memory}
    # With no sizeLimit, since passing one evicts the application too.
    - name: captures
      emptyDir: {}
    - name: secrets
      secret: {secretName: pitviper, defaultMode: 256}
