# One agent on each node. docs/deploy.md says what to set, and how to make the secret.
apiVersion: v1
kind: Namespace
metadata:
  name: pitviper
  labels:
    # The other levels refuse hostPID, host paths and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pitviper
  namespace: pitviper
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pitviper
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pitviper
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # A service named pitviper would otherwise set PITVIPER_* variables.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: pitviper
          image: pitviper
          # The host name is the pod's, which would make new series at each rollout.
          args: [agent, --all, --label, host=$(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # The agent makes it private. The kubelet makes the one above readable by all.
            - {name: PITVIPER_DIR, value: /var/lib/pitviper/captures}
            - {name: PITVIPER_MAX_SIZE, value: 1G}
            - {name: PITVIPER_PUSH, value: "https://pyroscope.example"}
            - {name: PITVIPER_PUSH_AUTH_FILE, value: /etc/pitviper/push-auth}
            - {name: PITVIPER_LISTEN, value: ":7464"}
            - {name: PITVIPER_TOKEN_FILE, value: /etc/pitviper/token}
          ports:
            - {name: pitviper, containerPort: 7464}
          # Not /healthz, which fails on a node without Python, and would stall a rollout there.
          readinessProbe:
            httpGet: {path: /livez, port: pitviper}
          livenessProbe:
            httpGet: {path: /livez, port: pitviper}
            periodSeconds: 30
            timeoutSeconds: 5
            failureThreshold: 10
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {cpu: 500m, memory: 512Mi}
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
            # The default profile lets it read only processes that have the same profile.
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: captures, mountPath: /var/lib/pitviper}
            - {name: run, mountPath: /run}
            - {name: secrets, mountPath: /etc/pitviper, readOnly: true}
            - {name: pod-names, mountPath: /var/log/pods, readOnly: true}
      volumes:
        # For the socket that 'pitviper capture' asks at. The agent makes a safe folder in it.
        - name: run
          emptyDir: {medium: Memory}
        # On the node, so that the captures and the push spool outlast a rollout.
        - name: captures
          hostPath: {path: /var/lib/pitviper, type: DirectoryOrCreate}
        - name: secrets
          secret: {secretName: pitviper, defaultMode: 256}
        # Its folders are named NAMESPACE_POD_UID, which spares the agent any access to the API.
        - name: pod-names
          hostPath: {path: /var/log/pods, type: Directory}
